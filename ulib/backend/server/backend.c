// SPDX-License-Identifier: MIT
/* The back end that talks to a server. */
#include <errno.h>
#include <linux/hbuf_lane.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/cancel.h"
#include "exchange.h"
#include "hbuf.h"

static uint64_t time_left(uint64_t deadline)
{
	uint64_t now;

	if (!deadline || deadline == HBUF_DEADLINE_NEVER)
		return deadline;
	now = hbuf_after_ms(0);
	return deadline > now ? deadline - now : 1;
}

/* Sends as many of the @left operations as one request can have. */
static int run_piece(struct hbl_link *link, struct hbuf_ioc_batch *piece, struct hbuf_op *ops,
		     uint32_t left)
{
	struct hbl_exchange exchange = { .request = { HBP_IOCTL, HBUF_IOC_BATCH } };
	uint32_t count = 0;
	size_t item = 0;

	while (count < left && count < HBP_MAX_OPS && !item)
		item = hbp_item_size(&ops[count++]);
	if (item && ops[count - 1].len <= HBUF_MAX_BATCH)
		exchange.output = (struct iovec){ (void *)(uintptr_t)ops[count - 1].value,
						  item * ops[count - 1].len };
	piece->batch.count = count;
	exchange.args[0] = (struct iovec){ piece, sizeof(*piece) };
	exchange.args[1] = (struct iovec){ ops, count * sizeof(*ops) };
	return hbl_exchange(link, &exchange);
}

static int run_batch(struct hbl_link *link, struct hbuf_ioc_batch *args)
{
	struct hbuf_op *ops = (void *)(uintptr_t)args->batch.ops;
	uint32_t done = args->done;

	if (args->batch.count > HBUF_MAX_BATCH)
		return -EMLINK;
	while (done < args->batch.count) {
		struct hbuf_ioc_batch piece = {
			.batch.flags = args->batch.flags,
			.deadline = time_left(args->deadline),
		};
		int ret = run_piece(link, &piece, ops + done, args->batch.count - done);

		if (ret <= 0) {
			args->done = done + piece.done;
			return ret ?: -EPROTO;
		}
		done += ret;
		if ((args->batch.flags & HBUF_OPS_STOP) && ops[done - 1].result < 0)
			break;
	}
	return (int)done;
}

static int server_call(struct hbl_link *link, unsigned int cmd, void *args)
{
	struct hbl_exchange exchange = { .request = { HBP_IOCTL, cmd } };
	const struct hbuf_ioc_inspect *inspect = args;
	struct hbuf_ioc_attach attach;
	int ret;

	if (link->fd < 0)
		return -EBADF;
	if (cmd == HBUF_IOC_BATCH)
		return run_batch(link, args);

	switch (cmd) {
	case HBUF_IOC_ATTACH:
		attach = *(struct hbuf_ioc_attach *)args;
		attach.deadline = time_left(attach.deadline);
		exchange.key_fd = &attach.key_fd;
		args = &attach;
		break;
	case HBUF_IOC_INSPECT:
		exchange.output = (struct iovec){ (void *)(uintptr_t)inspect->records,
						  inspect->len };
		exchange.key_fd = inspect->flags & HBUF_INSPECTF_KEY ? &inspect->key_fd : NULL;
		break;
	case HBUF_IOC_CACHE_OPEN:
		/* Without the barrier that a reclaim needs, every allocation goes to the server. */
		if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0))
			return -EOPNOTSUPP;
		break;
	case HBUF_IOC_CLONE:
	case HBUF_IOC_END_FD:
	case HBUF_IOC_HOLD:
	case HBUF_IOC_WEAK_FD:
		exchange.returns_fd = true;
		break;
	}
	exchange.args[0] = (struct iovec){ args, *(uint32_t *)args };
	ret = hbl_exchange(link, &exchange);
	/* A close must end the other threads' waits, even with no descriptor left to ask on. */
	if (ret && cmd == HBUF_IOC_SHUTDOWN)
		shutdown(link->fd, SHUT_RDWR);
	return ret;
}

static int server_map(struct hbl_link *link, unsigned int kind, uint32_t id, uint64_t size,
		      bool writable, void **map)
{
	HBL_NO_CANCEL;
	struct hbuf_ioc_object args = {
		.size = sizeof(args),
		.flags = writable ? HBP_MAPF_WRITE : 0,
		.value = HBUF_MMAP_OFFSET(kind, id),
	};
	struct hbl_exchange exchange = {
		.request.type = HBP_MAP,
		.args[0] = { &args, sizeof(args) },
		.returns_fd = true,
	};
	int fd = hbl_exchange(link, &exchange), ret;

	if (fd < 0)
		return fd;
	ret = hbl_map_file(fd, 0, kind, size, writable, map);
	close(fd);
	/* A child of fork() becomes another client, which has no part in these. */
	if (!ret && (kind == HBUF_MMAP_CACHE || kind == HBUF_MMAP_LANE))
		madvise(*map, size, MADV_DONTFORK);
	return ret;
}

/* The connection is closed already. As with the module, the client has gone when this returns. */
static void server_close(struct hbl_link *link)
{
	hbl_exchange(link, &(struct hbl_exchange){ .request.type = HBP_SYNC });
	hbl_close_call_sockets(link);
}

static int server_check(struct hbl_link *link)
{
	HBL_NO_CANCEL;
	struct pollfd connection = { .fd = link->fd };

	return poll(&connection, 1, 0) > 0 && (connection.revents & POLLHUP) ? -ESHUTDOWN : 0;
}

const struct hbl_backend hbl_server_backend = {
	.call = server_call,
	.map = server_map,
	.unmap = hbl_unmap_file,
	.clone = hbl_clone_file,
	.close = server_close,
	.forget = hbl_close_call_sockets,
	.check = server_check,
};

/* The socket's errors are kept apart from the key file's, which have other remedies. */
int hbl_server_open(struct hbl_link *link, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd, error;

	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path));
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	if (!TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address)))) {
		*link = (struct hbl_link){ .backend = &hbl_server_backend, .fd = fd };
		return 0;
	}
	error = errno;
	close(fd);
	if (error == ENOENT || error == ENOTDIR || error == EPROTOTYPE)
		return -ECONNREFUSED;
	return error == EACCES ? -EPERM : -error;
}
