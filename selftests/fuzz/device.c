// SPDX-License-Identifier: MIT
/*
 * Usage: device SECONDS
 *
 * Random calls on /dev/hbuf and its descriptors, from racing threads. Each round is a child
 * that is killed in mid-flight, after which its pool must be empty. The kernel's own checks
 * find the rest. A seed fixes each thread's rolls, but not how the threads interleave.
 */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <liburing.h>
#include <linux/dma-buf.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "requests.h"

#define THREADS 4
#define ROUND_STEPS 4000
#define NOBODY 65534

/* Descriptors have fixed numbers and are replaced by dup2(), so a call never hits a stranger. */
#define OTHERS 8
#define CLIENT_FD(nr) (200 + (nr))
#define OTHER_FD(nr) (CLIENT_FD(CLIENTS) + (nr))

/* Likewise, a thread maps only into a window of its own. */
#define WINDOW MiB(2)

struct thread {
	pthread_t id;
	uint64_t seed;
	struct dice dice;
	struct io_uring ring;
	bool has_ring;
	char *window;
	size_t mapped;
	sigjmp_buf on_fault;
	volatile bool touching;
};

static struct totals {
	atomic_ulong steps, calls, successes;
} * totals;

static __thread struct thread *self;
static pthread_barrier_t all_mapped;
static struct lore lore;
static struct hbuf_pool_config config;
static int keys[2], memory;
static atomic_int owners[OTHERS];

static long count(long result)
{
	totals->calls++;
	totals->successes += result >= 0;
	return result;
}

static void install(int fd, int place)
{
	check_result(count(fd));
	if (fd >= 0) {
		CHECK_EQ(place, dup2(fd, place));
		close(fd);
	}
}

static void attach(struct dice *dice, int fd)
{
	struct hbuf_ioc_attach args = { .size = sizeof(args), .config = config };

	args.flags = ONE_OF(dice, HBUF_ATTACH_CREATE, HBUF_ATTACH_CREATE, HBUF_ATTACH_MATCH,
			    HBUF_ATTACH_MATCH | HBUF_ATTACH_RDONLY);
	args.key_fd = keys[one_in(dice, 8)];
	args.deadline = one_in(dice, 4) ? hbuf_after_ms(1) : 0;
	if (args.key_fd == keys[1]) {
		const char *provider = (const char *[]){ "pages", "contig",
							 "memfd" }[roll(dice, 3)];

		make_config(dice, &args.config);
		strcpy(args.config.provider, provider);
		args.config.memory_flags = ONE_OF(dice, 0, 0, HBUF_MEMF_NODE, HBUF_MEMF_DMA32);
		if (!strcmp(provider, "memfd")) {
			args.flags |= HBUF_ATTACH_MEMORY_FD;
			args.memory_fd = one_in(dice, 8) ? OTHER_FD(0) : memory;
		}
	}
	if (one_in(dice, 16)) {
		args.flags = roll(dice, 64);
		args.key_fd = ONE_OF(dice, args.key_fd, fd, OTHER_FD(0), -1);
	}
	check_result(count(call(fd, HBUF_IOC_ATTACH, &args)));
}

static void replace_client(struct dice *dice, int nr)
{
	if (one_in(dice, 2)) {
		install(open_device("/dev/hbuf"), CLIENT_FD(nr));
		attach(dice, CLIENT_FD(nr));
	} else {
		int parent = CLIENT_FD(roll(dice, CLIENTS));

		install(OBJECT(parent, HBUF_IOC_CLONE, one_in(dice, 8) ? HBUF_ATTACH_RDONLY : 0),
			CLIENT_FD(nr));
	}
}

static void replace_other(struct dice *dice, int nr)
{
	struct client_lore *own = &lore.clients[nr];
	int other = roll(dice, OTHERS), fd = CLIENT_FD(nr);
	unsigned int kind = roll(dice, 4);

	if (kind < 2) {
		fd = OBJECT(fd, HBUF_IOC_END_FD, .value = recall_end(dice, own));
	} else if (kind == 2) {
		uint32_t flags = roll(dice, 2);

		fd = OBJECT(fd, HBUF_IOC_EXPORT, flags, recall(dice, &own->handles));
	} else {
		fd = OBJECT(fd, HBUF_IOC_HOLD);
	}
	if (fd >= 0)
		owners[other] = nr;
	install(fd, OTHER_FD(other));
}

/* Memory that is hbuf's own, that faults, or that ends too soon. */
static void *awkward_address(struct dice *dice)
{
	size_t back = ONE_OF(dice, 0, 8, 47, 100, self->mapped);

	return self->window + (back < self->mapped ? self->mapped - back : 0);
}

static int run_in_ring(int fd, const struct hbuf_ops *batch)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&self->ring);
	bool async = one_in(&self->dice, 4);
	struct io_uring_cqe *cqe;
	int ret;

	io_uring_prep_rw(IORING_OP_URING_CMD, sqe, fd, NULL, 0, 0);
	sqe->cmd_op = HBUF_IOC_BATCH;
	sqe->flags = async ? IOSQE_ASYNC : 0;
	memcpy((char *)sqe + offsetof(struct io_uring_sqe, addr3), batch, sizeof(*batch));
	CHECK_EQ(1, io_uring_submit(&self->ring));
	while (io_uring_wait_cqe(&self->ring, &cqe) == -EINTR)
		;
	ret = cqe->res;
	io_uring_cqe_seen(&self->ring, cqe);
	/* io_uring's own answer, when signals keep interrupting its start of a worker. */
	return async && ret == -ECANCELED ? -EINTR : ret;
}

static void send_request(struct dice *dice, int nr)
{
	uint64_t deadline = one_in(dice, 2) ? hbuf_after_ms(1) : HBUF_DEADLINE_NEVER;
	struct request request = {};
	bool batch;
	int ret;

	make_request(dice, &lore, nr, deadline, &request);
	batch = request.cmd == HBUF_IOC_BATCH;
	if (batch && request.ops[0].value == (uintptr_t)request.records && one_in(dice, 8))
		request.ops[0].value = (uintptr_t)awkward_address(dice);

	if (batch && self->has_ring && one_in(dice, 8))
		ret = run_in_ring(CLIENT_FD(nr), &request.args.batch.batch);
	else if (!batch && one_in(dice, 32))
		ret = call(CLIENT_FD(nr), request.cmd, self->window + WINDOW - roll(dice, 8));
	else
		ret = call(CLIENT_FD(nr), request.cmd, &request.args);
	learn(&lore, nr, &request, ret);
	count(batch && ret == 1 ? request.ops[0].result : ret);
	if (ret == -ENOTCONN)
		attach(dice, CLIENT_FD(nr));
}

static void transfer(struct dice *dice, int fd, int nr)
{
	struct hbuf_message messages[4] = {};
	size_t len = (1 + roll(dice, 4)) * sizeof(*messages) - one_in(dice, 16);
	void *address = one_in(dice, 8) ? awkward_address(dice) : messages;
	size_t first = roll(dice, len);
	struct iovec halves[] = { { address, first }, { address + first, len - first } };
	int flags = one_in(dice, 8) ? 0 : RWF_NOWAIT;
	struct hbuf_op op;
	ssize_t ret;

	if (one_in(dice, 2)) {
		ret = count(preadv2(fd, halves, 2, -1, flags));
		if (ret > 0 && fd >= OTHER_FD(0))
			learn_messages(&lore, nr, messages, ret / sizeof(*messages));
		return;
	}
	for (int i = 0; i < 4; i++) {
		make_op(dice, &lore, nr, HBUF_OP_SEND, &op);
		messages[i] = (struct hbuf_message){ .handle = op.handle,
						     .offset = op.offset,
						     .len = op.len,
						     .flags = op.flags };
	}
	count(pwritev2(fd, halves, 2, -1, flags));
}

static void clear_window(void)
{
	CHECK(mmap(self->window, WINDOW, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == self->window);
	self->mapped = 0;
}

static void map_something(struct dice *dice, int fd, int nr)
{
	struct client_lore *own = &lore.clients[nr];
	struct recent *ids[] = { NULL, &lore.tables, &own->caches, &own->receivers, NULL };
	unsigned int kind = fd < OTHER_FD(0) ? roll(dice, 5) : 0;
	uint64_t id = ids[kind] && !one_in(dice, 4) ? recall(dice, ids[kind]) : 0;
	uint64_t offset = HBUF_MMAP_OFFSET(kind, id) + (one_in(dice, 16) ? wild(dice) : 0);
	size_t size = ONE_OF(dice, KiB(4), KiB(4), KiB(8), KiB(32), KiB(256));
	int prot = ONE_OF(dice, PROT_READ, READ_WRITE);
	int flags = ONE_OF(dice, MAP_SHARED, MAP_SHARED, MAP_SHARED | MAP_POPULATE, MAP_PRIVATE);
	void *addr = mmap(self->window, size, prot, flags | MAP_FIXED, fd, offset);

	if (count(addr == MAP_FAILED ? -errno : 0))
		clear_window();
	else
		self->mapped = size;
}

static void use_mapping(struct dice *dice)
{
	struct hbuf_cache_map *cache = (void *)self->window;
	size_t size = self->mapped;

	switch (size ? roll(dice, 8) : -1) {
	case 0:
		count(mprotect(cache, size, ONE_OF(dice, PROT_READ, READ_WRITE)));
		break;
	case 1:
		count(madvise(cache, size,
			      ONE_OF(dice, MADV_DONTNEED, MADV_REMOVE, MADV_PAGEOUT, MADV_HUGEPAGE,
				     MADV_POPULATE_READ, MADV_POPULATE_WRITE)));
		break;
	case 2:
		count(remap_file_pages(cache, size, 0, roll(dice, 4), 0));
		break;
	case 3 ... 7:
		self->touching = true;
		if (!sigsetjmp(self->on_fault, false)) {
			(void)*(volatile char *)(self->window + size / 256 * roll(dice, 256));
			scribble(dice, &lore, &cache->stacks[roll(dice, 2)]);
		}
		self->touching = false;
	}
}

static long call_client(int nr, unsigned int cmd, void *args)
{
	return count(call(CLIENT_FD(nr), cmd, args));
}

/* Of the lane that the client joined last, which need not be that of the end asked for. */
static bool map_lane_part(int nr, uint32_t id, size_t size, int prot)
{
	size = (size + KiB(4) - 1) & -KiB(4);
	if (mmap(self->window, size, prot, MAP_SHARED | MAP_FIXED, CLIENT_FD(nr),
		 HBUF_MMAP_OFFSET(HBUF_MMAP_LANE, id)) == MAP_FAILED) {
		clear_window();
		return false;
	}
	self->mapped = size;
	return true;
}

static uint32_t *lane_word(int nr, uint32_t end, bool sends, size_t offset)
{
	for (int party = !sends; party < (sends ? 1 : 3); party++)
		if (map_lane_part(nr, HBUF_LANE_PART(party), offset + 1, READ_WRITE))
			return (uint32_t *)(self->window + offset);
	return NULL;
}

static const struct hbuf_lane_slot *lane_slot(int nr, uint32_t end, uint32_t slot)
{
	if (!map_lane_part(nr, HBUF_LANE_CONTROL, KiB(4), PROT_READ))
		return NULL;
	return &((struct hbuf_lane_control *)self->window)->slots[slot];
}

static const struct lane_host host = { call_client, lane_word, lane_slot };

/* Any descriptor, of which some are this pool's own dma-bufs or another's. */
static void import(struct dice *dice, int nr)
{
	struct client_lore *own = &lore.clients[nr];
	uint32_t flags = roll(dice, 3);
	int fd = OTHER_FD(roll(dice, OTHERS));

	check_result(count(CALL(CLIENT_FD(nr), HBUF_IOC_IMPORT, hbuf_ioc_import, flags, fd,
				.offset = recall(dice, &own->offsets))));
}

/* Another thread may have a lane's pages taken away at any moment. */
static void use_lane(struct dice *dice, int nr)
{
	self->touching = true;
	if (!sigsetjmp(self->on_fault, false)) {
		if (one_in(dice, 4))
			start_lane(dice, &lore, &host, nr);
		for (int i = 0; i < 3; i++)
			scribble_on_lane(dice, &lore, &host, i < 2 ? nr : roll(dice, CLIENTS));
	}
	self->touching = false;
}

static void inspect(struct dice *dice, int fd)
{
	char text[4096];
	int info;

	count(CALL(fd, HBUF_IOC_INSPECT, hbuf_ioc_inspect, HBUF_INSPECTF_KEY, keys[roll(dice, 2)],
		   sizeof(text), (uintptr_t)text));
	snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", fd);
	info = MUST(open(text, O_RDONLY));
	count(read(info, text, sizeof(text)));
	close(info);
}

static void use_descriptor(struct dice *dice, int nr)
{
	int other = roll(dice, OTHERS), fd = CLIENT_FD(nr);
	struct dma_buf_sync sync = { roll(dice, 8) };

	if (!one_in(dice, 3)) {
		fd = OTHER_FD(other);
		nr = owners[other];
	}
	switch (roll(dice, 9)) {
	case 0:
		count(poll(&(struct pollfd){ fd, POLLIN | POLLOUT, 0 }, 1, one_in(dice, 8)));
		break;
	case 1:
		count(OBJECT(fd, HBUF_IOC_HOLD_SEGMENT, .value = wild(dice)));
		count(call(fd, DMA_BUF_IOCTL_SYNC, &sync));
		break;
	case 2:
		inspect(dice, fd);
		break;
	case 3:
	case 4:
		map_something(dice, fd, nr);
		break;
	default:
		transfer(dice, fd, nr);
	}
}

static void *run_thread(void *thread)
{
	uint64_t rolls[32];

	self = thread;
	self->has_ring = !io_uring_queue_init(1, &self->ring, 0);
	/* What lies beyond the window stays out of reach. */
	self->window = mmap(NULL, 2 * WINDOW, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(self->window != MAP_FAILED);
	/* A failed mmap() leaves a gap in a window, where a later thread's stack could land. */
	pthread_barrier_wait(&all_mapped);

	for (struct dice *dice = &self->dice;; totals->steps++) {
		unsigned int nr, what;

		for (size_t i = 0; i < sizeof(rolls) / sizeof(*rolls); i++)
			rolls[i] = random_next(&self->seed);
		*dice = (struct dice){ (uint8_t *)rolls, sizeof(rolls) };
		nr = roll(dice, CLIENTS);
		what = roll(dice, 256);
		if (what < 2)
			replace_client(dice, nr);
		else if (what < 14)
			replace_other(dice, nr);
		else if (what < 34)
			use_mapping(dice);
		else if (what < 84)
			use_descriptor(dice, nr);
		else if (what < 100)
			use_lane(dice, nr);
		else if (what < 106)
			(what % 2 ? start_call : send_nested)(dice, &lore, &host, nr);
		else if (what < 114)
			import(dice, nr);
		else
			send_request(dice, nr);
	}
	return NULL;
}

static void on_signal(int signal)
{
	if (signal == SIGUSR1)
		return;
	CHECK(self && self->touching);
	siglongjmp(self->on_fault, 1);
}

/* The main thread interrupts the others, which would otherwise all end up asleep. */
static _Noreturn void run_child(uint64_t seed)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_NODEFER };
	static struct thread threads[THREADS];

	CHECK(!sigaction(SIGUSR1, &action, NULL) && !sigaction(SIGBUS, &action, NULL) &&
	      !sigaction(SIGSEGV, &action, NULL));
	for (int fd = CLIENT_FD(0); fd < OTHER_FD(OTHERS); fd++)
		install(open_device("/dev/hbuf"), fd);
	CHECK_EQ(0, pthread_barrier_init(&all_mapped, NULL, THREADS));
	for (int i = 0; i < THREADS; i++) {
		threads[i].seed = random_next(&seed);
		CHECK_EQ(0, pthread_create(&threads[i].id, NULL, run_thread, &threads[i]));
	}
	for (;;) {
		usleep(2000);
		pthread_kill(threads[random_below(&seed, THREADS)].id, SIGUSR1);
	}
}

static bool is_alone(int fd)
{
	struct hbuf_ioc_stat stat = stat_of(fd, 0);

	return stat.clients == 1 && !stat.dead_clients;
}

static void check_pool_empties(int fd)
{
	AWAIT(is_alone(fd));
	for (int i = 0; i < NAMES; i++) {
		struct hbuf_ioc_chan_unlink channel = { .size = sizeof(channel) };
		struct hbuf_ioc_named table = { .size = sizeof(table) };

		memcpy(channel.name, names[i], HBUF_MAX_NAME);
		memcpy(table.name, names[i], HBUF_MAX_NAME);
		check_result(call(fd, HBUF_IOC_CHAN_UNLINK, &channel));
		check_result(call(fd, HBUF_IOC_TABLE_UNLINK, &table));
	}
	/* A dma-buf may be released a little later. */
	AWAIT(!stat_of(fd, 0).buffers);
	CHECK_EQ(0, stat_of(fd, 0).used + stat_of(fd, 0).handles);
	CHECK(stat_of(fd, 0).largest >= config.size);
}

static void show_threads(pid_t pid)
{
	char text[512];
	glob_t files;

	snprintf(text, sizeof(text), "/proc/%d/task/*/{stat,wchan,syscall}", pid);
	CHECK_EQ(0, glob(text, GLOB_BRACE, NULL, &files));
	for (size_t i = 0; i < files.gl_pathc; i++) {
		FILE *file = fopen(files.gl_pathv[i], "r");

		if (file && fgets(text, sizeof(text), file))
			fprintf(stderr, "# %s: %s\n", files.gl_pathv[i], strtok(text, "\n"));
		if (file)
			fclose(file);
	}
	globfree(&files);
}

/* Standing still is a failure too: every wait can be interrupted. */
static void await_steps(pid_t pid, unsigned long goal)
{
	unsigned long seen = totals->steps;

	for (int idle_ms = 0; seen < goal; seen = totals->steps) {
		usleep(20000);
		idle_ms = totals->steps == seen ? idle_ms + 20 : 0;
		if (idle_ms >= PATIENCE_MS)
			show_threads(pid);
		CHECK(idle_ms < PATIENCE_MS);
	}
}

static void run_round(uint64_t seed)
{
	uint64_t rolls[] = { random_next(&seed), random_next(&seed), random_next(&seed) };
	struct dice dice = { (uint8_t *)rolls, sizeof(rolls) };
	unsigned long goal = totals->steps + ROUND_STEPS;
	int witness = open_device("/dev/hbuf");
	bool watched;
	pid_t pid;

	make_config(&dice, &config);
	config.segment_size = 0;
	config.block_size[1] = 0;
	config.align &= -config.align & (2 * HBUF_MAX_ALIGN - 1);
	keys[0] = MUST(memfd_create("key", 0));
	keys[1] = MUST(memfd_create("key", 0));
	/* Without a witness, the pool dies and is made again under the threads' feet. */
	watched = !one_in(&dice, 4);
	if (watched)
		MUST(ATTACH(witness, HBUF_ATTACH_CREATE, keys[0], .config = config));

	pid = IN_CHILD(run_child(seed));
	await_steps(pid, goal);
	kill_and_reap(pid);
	if (watched)
		check_pool_empties(witness);
	close(witness);
	close(keys[0]);
	close(keys[1]);
}

int main(int argc, char **argv)
{
	uint64_t seed = random_seed(), end;
	unsigned int rounds = 0;

	CHECK_EQ(2, argc);
	end = hbuf_after_ms(1000 * strtoull(argv[1], NULL, 10));
	if (!geteuid())
		become_user(NOBODY, NOBODY);
	totals = shared_memory(sizeof(*totals));
	memory = sealed_memfd(MiB(8), 0);
	do {
		run_round(random_next(&seed));
		rounds++;
	} while (hbuf_after_ms(0) < end);
	printf("device: %lu calls, of which %lu succeeded, in %u rounds\n", totals->calls,
	       totals->successes, rounds);
	return 0;
}
