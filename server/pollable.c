// SPDX-License-Identifier: MIT
/*
 * Descriptors for event loops. Each is a pipe, which we fill or empty to show whether a call
 * would wait. A sender gets the end that writes, and so polls for POLLOUT as it does with the
 * module. While a call would fail or find the stream over, we keep the other end closed, which
 * adds POLLHUP for a reader and POLLERR for a writer. So does our death. A pipe cannot be filled
 * and closed in one step, so a poller may wake between the two.
 */
#include <fcntl.h>
#include <sys/ioctl.h>

#include "core/channel/transfer.h"
#include "limit.h"
#include "memory.h"
#include "pollable.h"

enum side {
	READER,
	WRITER
};

/**
 * struct pollable - the descriptor of one end, or of the client
 * @kref: one while it is open, and one for each thread that is to refresh it
 * @set: we have a kref on it
 * @link: in @set
 * @end: or 0
 * @desc: the core's side; under the pool's lock
 * @woken: it is in some thread's list
 * @next_woken: in that list
 * @lock: guards the rest, and is taken before the pool's and the set's
 * @pipe: its two ends. We keep the kind that the client has until this is closed.
 * @side: that kind
 */
struct pollable {
	struct kref kref;
	struct hbd_pollables *set;
	struct list_head link;
	u32 end;
	struct hbk_end_desc desc;
	bool woken;
	struct pollable *next_woken;
	pthread_mutex_t lock;
	int pipe[2];
	enum side side;
};

static __thread struct pollable *woken;

struct hbd_pollables *hbd_pollables_create(struct hbk_client *client)
{
	struct hbd_pollables *set = kmalloc(sizeof(*set), HBK_GFP);

	if (!set)
		return NULL;
	*set = (struct hbd_pollables){ .client = client, .lock = PTHREAD_MUTEX_INITIALIZER };
	kref_init(&set->kref);
	kref_get(&client->kref);
	INIT_LIST_HEAD(&set->list);
	return set;
}

static void free_set(struct kref *kref)
{
	struct hbd_pollables *set = container_of(kref, struct hbd_pollables, kref);

	hbk_client_put(set->client);
	kfree(set);
}

void hbd_pollables_put(struct hbd_pollables *set)
{
	kref_put(&set->kref, free_set);
}

static size_t pipe_cost(void)
{
	return 2 * PAGE_SIZE + HBK_FILE_COST;
}

static void free_pollable(struct kref *kref)
{
	struct pollable *pollable = container_of(kref, struct pollable, kref);
	struct hbd_pollables *set = pollable->set;

	hbk_record_free_plus(&set->client->pool->budget, pollable, sizeof(*pollable), pipe_cost());
	hbd_pollables_put(set);
}

static void put(struct pollable *pollable)
{
	kref_put(&pollable->kref, free_pollable);
}

static struct pollable *find(struct hbd_pollables *set, u32 end)
{
	struct pollable *pollable, *found = NULL;

	pthread_mutex_lock(&set->lock);
	list_for_each_entry(pollable, &set->list, link) {
		if (pollable->end == end) {
			found = pollable;
			kref_get(&found->kref);
			break;
		}
	}
	pthread_mutex_unlock(&set->lock);
	return found;
}

/* We cannot tell who is polling, so this says that no one is, and the core wakes them all. */
static bool wake(struct hbk_watch *watch, bool chosen)
{
	struct pollable *pollable = container_of(watch, struct pollable, desc.watch);

	if (!__atomic_exchange_n(&pollable->woken, true, __ATOMIC_ACQ_REL)) {
		kref_get(&pollable->kref);
		pollable->next_woken = woken;
		woken = pollable;
	}
	return false;
}

/* Returns as hbk_desc_poll() does, with -EBADF if there will be no more calls. */
static int ask_core(struct pollable *pollable)
{
	struct hbk_client *client = pollable->set->client;
	bool due, shut_down;
	u32 direction;
	int ret;

	if (!pollable->end) {
		due = hbk_client_poll(client, &pollable->desc.watch, &shut_down);
		if (!shut_down)
			return due ? HBK_READY : -EAGAIN;
		hbk_client_unwatch(client, &pollable->desc.watch);
		return -EBADF;
	}
	ret = hbk_desc_poll(client, &pollable->desc, &direction);
	if (direction == HBUF_END_SEND)
		pollable->side = WRITER;
	return ret;
}

static void empty_pipe(int pipe, int keep)
{
	char bytes[PIPE_BUF];
	int count;

	while (!ioctl(pipe, FIONREAD, &count) && count > keep &&
	       read(pipe, bytes, min_t(size_t, count - keep, sizeof(bytes))) > 0)
		;
}

static int open_side(const struct pollable *pollable, enum side side)
{
	return hbd_reopen(pollable->pipe[pollable->side],
			  (side == WRITER ? O_WRONLY : O_RDONLY) | O_NONBLOCK);
}

static void close_side(struct pollable *pollable, enum side side)
{
	if (pollable->pipe[side] >= 0)
		close(pollable->pipe[side]);
	pollable->pipe[side] = -1;
}

static bool is_open(const struct pollable *pollable)
{
	return pollable->pipe[pollable->side] >= 0;
}

/* The write and the read each make an edge, for EPOLLET, even if it was ready already. */
static void show(struct pollable *pollable, int outcome)
{
	bool ready = outcome != -EAGAIN, over = ready && outcome != HBK_READY;
	enum side far = pollable->side == READER ? WRITER : READER;
	int *pipe = pollable->pipe;

	if (pipe[far] < 0 && !over)
		pipe[far] = open_side(pollable, far);
	if (pipe[far] < 0)
		return;
	if (ready || far == READER)
		(void)!write(pipe[WRITER], "", 1);
	empty_pipe(pipe[READER], far == READER ? !ready : ready);
	if (over)
		close_side(pollable, far);
}

/* The caller has a kref of its own. */
static void close_pollable(struct pollable *pollable)
{
	pthread_mutex_lock(&pollable->set->lock);
	list_del(&pollable->link);
	pthread_mutex_unlock(&pollable->set->lock);
	close_side(pollable, READER);
	close_side(pollable, WRITER);
	put(pollable);
}

static void refresh_and_put(struct pollable *pollable)
{
	pthread_mutex_lock(&pollable->lock);
	if (is_open(pollable)) {
		int outcome = ask_core(pollable);

		if (outcome == -EBADF)
			close_pollable(pollable);
		else
			show(pollable, outcome);
	}
	pthread_mutex_unlock(&pollable->lock);
	put(pollable);
}

void hbd_pollable_refresh(struct hbd_pollables *set, u32 end)
{
	struct pollable *pollable = find(set, end);

	if (pollable)
		refresh_and_put(pollable);
}

void hbd_refresh_woken(void)
{
	while (woken) {
		struct pollable *pollable = woken;

		woken = pollable->next_woken;
		/* From here on a wake-up lists it again, since we may look too soon for that one. */
		__atomic_store_n(&pollable->woken, false, __ATOMIC_RELEASE);
		refresh_and_put(pollable);
	}
}

/* Makes it known to the core and to its set, which takes a kref. */
static int publish(struct pollable *pollable)
{
	struct hbd_pollables *set = pollable->set;
	int ret = pollable->end ? hbk_desc_attach(set->client, &pollable->desc, pollable->end) : 0;

	if (ret)
		return ret;
	ask_core(pollable);
	/* One byte must fill a sender's. A receiver's must take another at a page's end. */
	fcntl(pollable->pipe[READER], F_SETPIPE_SZ,
	      (int)PAGE_SIZE * (pollable->side == WRITER ? 1 : 2));
	kref_get(&pollable->kref);
	pthread_mutex_lock(&set->lock);
	list_add(&pollable->link, &set->list);
	pthread_mutex_unlock(&set->lock);
	return 0;
}

static struct pollable *create(struct hbd_pollables *set, u32 end)
{
	struct hbk_pool *pool = set->client->pool;
	int ret = hbk_check_budget(pool, set->client->writable);
	struct pollable *pollable;

	if (ret)
		return ERR_PTR(ret);
	pollable = hbk_record_zalloc_plus(&pool->budget, sizeof(*pollable), pipe_cost());
	if (IS_ERR(pollable))
		return pollable;
	*pollable = (struct pollable){
		.set = set,
		.end = end,
		.desc.watch.wake = wake,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.pipe = { -1, -1 },
	};
	kref_init(&pollable->kref);
	kref_get(&set->kref);
	INIT_LIST_HEAD(&pollable->desc.watch.link);

	pthread_mutex_lock(&pollable->lock);
	ret = pipe2(pollable->pipe, O_CLOEXEC | O_NONBLOCK) ? hbd_shortage() : publish(pollable);
	pthread_mutex_unlock(&pollable->lock);
	if (!ret)
		return pollable;
	close_side(pollable, READER);
	close_side(pollable, WRITER);
	put(pollable);
	return ERR_PTR(ret);
}

/* Returns a descriptor for the client. It may ask again, if it had no room for the last. */
int hbd_pollable_open(struct hbd_pollables *set, u32 end)
{
	struct pollable *pollable = find(set, end) ?: create(set, end);
	int fd = -EBADF;

	if (IS_ERR(pollable))
		return PTR_ERR(pollable);
	pthread_mutex_lock(&pollable->lock);
	if (is_open(pollable))
		fd = open_side(pollable, pollable->side);
	pthread_mutex_unlock(&pollable->lock);
	refresh_and_put(pollable);
	return fd;
}
