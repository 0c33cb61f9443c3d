// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "faults.h"

#define SEGMENT MiB(2)
#define FIGURES 32

/* A batch failed, but said that its operation had run. */
#define UNREPORTED (-ECANCELED)

static struct hbuf_message messages[2];
static struct hbuf_notice notices[2];
static uint64_t survey[512];

static int try_op(int fd, struct hbuf_op op)
{
	struct hbuf_ioc_batch args = { .batch = { .ops = (uintptr_t)&op, .count = 1 } };
	int ret = call(fd, HBUF_IOC_BATCH, &args);

	if (ret == -EFAULT && args.done == 1)
		return UNREPORTED;
	return ret < 0 ? ret : op.result;
}

static void set_up(const struct fault_host *host, bool grows, struct fault_world *w)
{
	/* Committing a segment is most of the cost, so a pool that need not grow is small. */
	const struct hbuf_pool_config config = { .size = grows ? SEGMENT : KiB(256),
						 .max_size = grows ? SEGMENT + KiB(16) : 0 };
	const uint32_t sender = HBUF_END_SEND | HBUF_END_CONFIG;
	int fd = MUST(host->create(config));

	*w = (struct fault_world){ .fd = fd, .peer = MUST(host->clone(fd)) };
	w->tx = MUST(END_OPEN(fd, sender, "c", .config.history = 2));
	w->rx = MUST(END_OPEN(fd, HBUF_END_RECV, "c"));
	w->values = MUST(NAMED(fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "values"));
	w->keyval = MUST(NAMED(fd, HBUF_IOC_KEYVAL_CREATE, HBUF_KEYVALF_NOTICES, .name = "k"));
	w->private = alloc_at(fd, KiB(40));
}

/* Until this has run, the next handle and the next entry each need a new unit of slots. */
void populate(struct fault_world *w)
{
	const uint32_t flags = HBUF_TABLEF_CREATE | HBUF_TABLEF_BUFFERS;

	w->handle = publish_new(w->fd, KiB(64));
	w->buffers = MUST(NAMED(w->fd, HBUF_IOC_TABLE_OPEN, flags, .name = "buffers"));
	w->entry =
		MUST_OP(w->fd, HBUF_OP_TABLE_INSERT, .id = w->buffers, .value = w->handle).handle;
	MUST_OP(w->fd, HBUF_OP_ATTR_SET, .handle = w->handle, .index = w->keyval, .value = 1);
	for (int i = 0; i < 2; i++)
		MUST_OP(w->fd, HBUF_OP_SEND, .id = w->tx, .offset = alloc_at(w->fd, 64), .len = 1);
	w->other = publish_new(w->fd, 64);
	MUST_OP(w->fd, HBUF_OP_ATTR_SET, .handle = w->other, .index = w->keyval);
	MUST_OP(w->fd, HBUF_OP_ATTR_DELETE, .handle = w->other, .index = w->keyval);
	MUST_OP(w->fd, HBUF_OP_GET, .handle = w->handle);
}

static void open_caller(struct fault_world *w)
{
	w->caller = MUST(END_OPEN(w->fd, HBUF_END_CALL, "c"));
}

static void receive_request(struct fault_world *w)
{
	struct hbuf_message request;

	open_caller(w);
	w->call =
		MUST_OP(w->fd, HBUF_OP_CALL, .id = w->caller, .offset = alloc_at(w->fd, 64)).result;
	MUST_OP(w->fd, HBUF_OP_RECV, .id = w->rx, .len = 1, .value = (uintptr_t)&request);
}

static void send_reply(struct fault_world *w)
{
	receive_request(w);
	MUST_OP(w->fd, HBUF_OP_REPLY, .id = w->rx, .index = w->call, .offset = w->private);
}

static void open_cache(struct fault_world *w)
{
	w->cache = MUST(OBJECT(w->fd, HBUF_IOC_CACHE_OPEN));
	MUST_OP(w->fd, HBUF_OP_REFILL, .id = w->cache, .len = 64, .value = 4);
}

static void grow(struct fault_world *w)
{
	MUST(OBJECT(w->fd, HBUF_IOC_GROW, .value = SEGMENT + 1));
}

static void use_up(struct fault_world *w)
{
	MUST_OP(w->fd, HBUF_OP_EXTEND, .offset = w->private, .len = SEGMENT);
}

struct snapshot {
	int64_t figures[FIGURES];
};

/* Caches and committed memory may change: they are not what a caller has. */
static struct snapshot snapshot(const struct fault_world *w)
{
	struct hbuf_ioc_stat pool = stat_of(w->fd, 0), peer = stat_of(w->peer, 0);
	struct hbuf_ioc_end_stat end = { .size = sizeof(end), .id = w->tx };
	struct hbuf_op attr = OP(w->fd, HBUF_OP_ATTR_GET, .handle = w->handle, .index = w->keyval);
	int end_result = call(w->fd, HBUF_IOC_END_STAT, &end);

	return (struct snapshot){ {
		pool.used,
		pool.buffers,
		pool.handles,
		pool.clients,
		pool.dead_clients,
		pool.own_quota,
		pool.own_buffers,
		pool.own_refs,
		peer.own_used,
		peer.own_refs,
		end_result,
		end.sent,
		end.queued,
		end.held,
		end.senders,
		end.receivers,
		OP(w->fd, HBUF_OP_DESCRIBE, .offset = w->private).result,
		OP(w->fd, HBUF_OP_DESCRIBE, .offset = w->private).value,
		attr.result,
		attr.value,
		OP(w->fd, HBUF_OP_TABLE_STAT, .id = w->values).len,
		OP(w->fd, HBUF_OP_TABLE_STAT, .id = w->buffers).len,
		NAMED(w->fd, HBUF_IOC_KEYVAL_FIND, .name = "k"),
		NAMED(w->fd, HBUF_IOC_KEYVAL_FIND, .name = "new"),
		/* These fail, unless a failed request has left something behind. */
		NAMED(w->fd, HBUF_IOC_TABLE_UNLINK, .name = "new"),
		CALL(w->fd, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "new"),
		CALL(w->fd, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "c",
		     .queue = "new"),
	} };
}

static void tear_down(const struct fault_host *host, struct fault_world *w)
{
	struct hbuf_ioc_stat stat;

	for (int i = 0; i < 2; i++)
		if (w->spare_fds[i])
			close(w->spare_fds[i]);
	host->close(w->fd);
	CALL(w->peer, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "c");
	stat = stat_of(w->peer, 0);
	CHECK_EQ(1, stat.clients + stat.dead_clients);
	CHECK_EQ(stat.own_refs, stat.buffers);
	host->close(w->peer);
}

static void check_same(const struct snapshot *expected, const struct fault_world *w)
{
	struct snapshot seen = snapshot(w);

	for (int i = 0; i < FIGURES; i++)
		CHECK_EQ(expected->figures[i], seen.figures[i]);
}

static int count_written(const void *records, size_t size)
{
	int count = 0;

	for (size_t i = 0; i < 2; i++)
		count += !!memcmp(records + i * size, (char[256]){}, size);
	return count;
}

/* How many messages and notices have reached the caller. */
static int delivered(void)
{
	return count_written(messages, sizeof(*messages)) +
	       count_written(notices, sizeof(*notices));
}

static void prepare_case(const struct fault_host *host, const struct fault_case *test,
			 struct fault_world *w)
{
	set_up(host, test->prepare == grow || test->prepare == use_up, w);
	if (test->prepare)
		test->prepare(w);
	memset(messages, 0, sizeof(messages));
	memset(notices, 0, sizeof(notices));
}

/* A request that lost only its results must have done all that it does when nothing fails. */
static void check_it_ran(const struct fault_host *host, const struct fault_case *test,
			 const struct snapshot *after, int records)
{
	struct fault_world w;

	prepare_case(host, test, &w);
	MUST(test->request(&w));
	CHECK_EQ(delivered(), records);
	check_same(after, &w);
	tear_down(host, &w);
}

void fail_each(const struct fault_host *host, const struct fault_case *test)
{
	int refused_memory = 0, refused_copy = 0, unreported = 0, nth = 0;

	for (bool reached = true; reached;) {
		long resources = host->resources();
		struct snapshot before, after;
		struct fault_world w;
		int ret;

		prepare_case(host, test, &w);
		before = snapshot(&w);
		host->arm(++nth);
		ret = test->request(&w);
		reached = host->disarm();

		if (ret == UNREPORTED) {
			CHECK(reached);
			unreported++;
			after = snapshot(&w);
		} else if (ret < 0) {
			CHECK_EQ(0, reached && (ret == -ENOMEM || ret == -EFAULT) ? 0 : ret);
			refused_memory += ret == -ENOMEM;
			refused_copy += ret == -EFAULT;
			check_same(&before, &w);
			ret = MUST(test->request(&w));
		}
		if (ret >= 0 && test->gives_fd)
			host->close(ret);
		tear_down(host, &w);
		if (ret == UNREPORTED)
			check_it_ran(host, test, &after, delivered());
		CHECK_EQ(resources, host->resources());
	}

	printf("# %s: %d failures, %d refused for memory and %d for a copy\n", test->name, nth - 1,
	       refused_memory, refused_copy);
	fflush(stdout);
	/* Where the count wanders, several values of nth can fall on the results' copy. */
	if (!host->wanders)
		CHECK(unreported <= 1);
	CHECK(nth > 1);
	CHECK(refused_memory || !test->allocates);
}

/* clang-format off */
#define RUN(fd, ...) try_op(fd, (struct hbuf_op){ .code = __VA_ARGS__ })
#define ARRAY_OF(records) .len = 2, .value = (uintptr_t)(records)

/*
 * The name, whether one failed allocation can refuse it, its preparation, and the request.
 * That leaves out a large kvmalloc(), which falls back on vmalloc().
 */
#define CORE_CASES(X)										\
X(nop, false, NULL, RUN(w->fd, HBUF_OP_NOP))							\
X(alloc_small, true, NULL, RUN(w->fd, HBUF_OP_ALLOC, .len = 500))				\
X(alloc_aligned, true, NULL, RUN(w->fd, HBUF_OP_ALLOC, .len = 1, .value = KiB(64)))		\
X(alloc_growing, true, use_up, RUN(w->fd, HBUF_OP_ALLOC, .len = 1))				\
X(free, false, NULL, RUN(w->fd, HBUF_OP_FREE, .offset = w->private))				\
X(extend, false, NULL, RUN(w->fd, HBUF_OP_EXTEND, .offset = w->private, .len = KiB(80)))	\
X(refill, false, open_cache,									\
  RUN(w->fd, HBUF_OP_REFILL, .id = w->cache, .index = 1, .len = KiB(64), .value = 2))		\
X(drain, false, open_cache, RUN(w->fd, HBUF_OP_DRAIN, .id = w->cache))				\
X(publish, true, NULL, RUN(w->fd, HBUF_OP_PUBLISH, .offset = w->private))			\
X(get, false, populate, RUN(w->peer, HBUF_OP_GET, .handle = w->handle))				\
X(put, false, populate, RUN(w->fd, HBUF_OP_PUT, .handle = w->other))				\
X(take, false, populate, RUN(w->fd, HBUF_OP_TAKE, .handle = w->other))				\
X(send, true, NULL, RUN(w->fd, HBUF_OP_SEND, .id = w->tx, .offset = w->private))		\
X(lend, true, NULL, RUN(w->fd, HBUF_OP_SEND, HBUF_OPF_LEND, .id = w->tx, .offset = w->private))	\
X(recv, false, populate, RUN(w->fd, HBUF_OP_RECV, .id = w->rx, ARRAY_OF(messages)))		\
X(flush, false, NULL, RUN(w->fd, HBUF_OP_FLUSH, .id = w->tx))					\
X(notices, false, populate, RUN(w->fd, HBUF_OP_NOTICES, ARRAY_OF(notices)))			\
X(receivers, false, NULL, RUN(w->fd, HBUF_OP_RECEIVERS, .id = w->tx, .len = 1))			\
X(table_insert, true, NULL, RUN(w->fd, HBUF_OP_TABLE_INSERT, .id = w->values))			\
X(table_set, true, populate,									\
  RUN(w->fd, HBUF_OP_TABLE_SET, .id = w->buffers, .index = 999999, .value = w->other))		\
X(table_lookup, false, populate,								\
  RUN(w->peer, HBUF_OP_TABLE_LOOKUP, HBUF_OPF_REF, .id = w->buffers, .handle = w->entry))	\
X(table_remove, false, populate,								\
  RUN(w->peer, HBUF_OP_TABLE_REMOVE, HBUF_OPF_REF, .id = w->buffers, .handle = w->entry))	\
X(table_stat, false, NULL, RUN(w->fd, HBUF_OP_TABLE_STAT, .id = w->values))			\
X(attr_set, true, populate,									\
  RUN(w->fd, HBUF_OP_ATTR_SET, .handle = w->handle, .index = w->keyval, .value = 2))		\
X(attr_get, false, populate,									\
  RUN(w->fd, HBUF_OP_ATTR_GET, .handle = w->handle, .index = w->keyval))			\
X(attr_delete, false, populate,									\
  RUN(w->fd, HBUF_OP_ATTR_DELETE, .handle = w->handle, .index = w->keyval))			\
X(attach, true, populate, RUN(w->fd, HBUF_OP_ATTACH, .handle = w->other, .offset = w->private))	\
X(describe, false, populate, RUN(w->fd, HBUF_OP_DESCRIBE, .handle = w->other))			\
X(call, true, open_caller, RUN(w->fd, HBUF_OP_CALL, .id = w->caller, .offset = w->private))	\
X(reply, false, receive_request,								\
  RUN(w->fd, HBUF_OP_REPLY, .id = w->rx, .index = w->call, .offset = w->private))		\
X(answer, false, send_reply, RUN(w->fd, HBUF_OP_ANSWER, .id = w->caller))			\
X(cancel, false, send_reply, RUN(w->fd, HBUF_OP_CANCEL, .id = w->caller, .index = w->call))	\
X(caller_open, true, NULL, END_OPEN(w->peer, HBUF_END_CALL, "new", .type = "t"))		\
X(info, false, NULL, CALL(w->fd, HBUF_IOC_INFO, hbuf_ioc_info))					\
X(stat, false, open_cache, CALL(w->fd, HBUF_IOC_STAT, hbuf_ioc_stat, HBUF_STAT_RECLAIM))	\
X(inspect, false, populate,									\
  CALL(w->fd, HBUF_IOC_INSPECT, hbuf_ioc_inspect, .len = sizeof(survey),			\
       .records = (uintptr_t)survey))								\
X(grow, true, use_up, OBJECT(w->fd, HBUF_IOC_GROW, .value = SEGMENT + 1))			\
X(trim, false, grow, OBJECT(w->fd, HBUF_IOC_TRIM))						\
X(quota, false, NULL, OBJECT(w->fd, HBUF_IOC_QUOTA, .value = MiB(1)))				\
X(cache_open, true, NULL, OBJECT(w->peer, HBUF_IOC_CACHE_OPEN))					\
X(cache_close, false, open_cache, OBJECT(w->fd, HBUF_IOC_CACHE_CLOSE, .value = w->cache))	\
X(channel_open, true, NULL,									\
  END_OPEN(w->peer, HBUF_END_RECV | HBUF_END_CONFIG, "new", .config.history = 1))		\
X(subscribe, true, populate,									\
  END_OPEN(w->peer, HBUF_END_RECV | HBUF_END_SUBSCRIBE | HBUF_END_QUEUE_CONFIG, "c",		\
	   .queue = "new", .queue_config.replay = 2))						\
X(end_close, false, NULL, OBJECT(w->fd, HBUF_IOC_END_CLOSE, .value = w->rx))			\
X(end_stat, false, NULL, CALL(w->fd, HBUF_IOC_END_STAT, hbuf_ioc_end_stat, w->rx))		\
X(shutdown, false, NULL, OBJECT(w->fd, HBUF_IOC_SHUTDOWN))					\
X(table_open, true, NULL, NAMED(w->fd, HBUF_IOC_TABLE_OPEN, HBUF_TABLEF_CREATE, .name = "new"))	\
X(table_unlink, false, populate, NAMED(w->fd, HBUF_IOC_TABLE_UNLINK, .name = "buffers"))	\
X(keyval_create, true, NULL, NAMED(w->fd, HBUF_IOC_KEYVAL_CREATE, .name = "new"))		\
X(keyval_find, false, NULL, NAMED(w->fd, HBUF_IOC_KEYVAL_FIND, .name = "k"))			\
X(keyval_free, false, populate, OBJECT(w->fd, HBUF_IOC_KEYVAL_FREE, .value = w->keyval))	\
X(channel_unlink, false, populate,								\
  CALL(w->fd, HBUF_IOC_CHAN_UNLINK, hbuf_ioc_chan_unlink, .name = "c"))
/* clang-format on */

#define DEFINE_REQUEST(name, allocates, prepare, request) \
	static int do_##name(struct fault_world *w)       \
	{                                                 \
		return request;                           \
	}
#define DEFINE_CASE(name, allocates, prepare, request) \
	{ #name, do_##name, prepare, allocates, false },

CORE_CASES(DEFINE_REQUEST)

const struct fault_case core_fault_cases[] = { CORE_CASES(DEFINE_CASE){} };
