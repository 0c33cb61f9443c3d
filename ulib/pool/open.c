// SPDX-License-Identifier: MIT
/* From a path, a descriptor or nothing at all to a client. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sleep.h"
#include "client/explain.h"
#include "pool/pool.h"

/* How often a waiter looks whether the key file has come, or been replaced. */
#define KEY_POLL_MS 20

/* A new key file gets its mode and group a moment after it appears. */
#define DENIED_POLLS 10

static int check_request(unsigned int flags, const struct hbuf_pool_params *params)
{
	if ((flags & ~(HBUF_CREATE | HBUF_EXCL | HBUF_RDONLY)) ||
	    (flags & (HBUF_CREATE | HBUF_EXCL)) == HBUF_EXCL)
		return -EINVAL;
	if (params &&
	    (!hbl_reserved_ok(params) || params->spare || (params->key_mode & ~ACCESSPERMS)))
		return -EINVAL;
	return (flags & HBUF_CREATE) && (flags & HBUF_RDONLY) ? -EROFS : 0;
}

/* This comes first, so that a missing module or server leaves no key file behind. */
static int open_link(struct hbuf_pool **pool, const char *server)
{
	HBL_MAKES_FDS;
	int ret;

	*pool = hbl_pool_new();
	if (!*pool)
		return -ENOMEM;
	pthread_mutex_lock(&hbl_lock);
	ret = hbl_link_open(&(*pool)->link, server);
	ret = ret ?: hbl_fd_keep(&(*pool)->link.fd, (*pool)->link.fd);
	pthread_mutex_unlock(&hbl_lock);
	return ret ? hbl_pool_start(*pool, ret, NULL) : 0;
}

static int attach(struct hbuf_pool *pool, unsigned int flags, const struct hbuf_pool_params *params,
		  uint64_t deadline)
{
	struct hbuf_ioc_attach args = {
		.size = sizeof(args),
		.flags = (flags & HBUF_CREATE ? HBUF_ATTACH_CREATE : 0) |
			 (flags & HBUF_EXCL ? HBUF_ATTACH_EXCL : 0) |
			 (flags & HBUF_RDONLY ? HBUF_ATTACH_RDONLY : 0) |
			 (params ? HBUF_ATTACH_MATCH : 0),
		.key_fd = pool->key_fd,
		.deadline = deadline,
	};

	if (params)
		hbl_config_from_params(&args.config, params);
	if (params && params->memory_fd && (flags & HBUF_CREATE)) {
		args.flags |= HBUF_ATTACH_MEMORY_FD;
		args.memory_fd = params->memory_fd;
	}
	return hbl_call(pool, HBUF_IOC_ATTACH, &args);
}

/* Also mends a file that was left by a creator who died before it got this far. */
static int set_key_rights(int fd, const struct hbuf_pool_params *params)
{
	struct stat key;

	if (fstat(fd, &key))
		return -errno;
	if (!S_ISREG(key.st_mode) || key.st_size || key.st_uid != geteuid())
		return 0;
	if ((params->key_group && fchown(fd, -1, params->key_group)) ||
	    (params->key_mode && fchmod(fd, params->key_mode)))
		return errno == EPERM ? -EACCES : -errno;
	return 0;
}

/* @fd takes the place of any key that the pool had. Passes on an error in it. */
static int keep_key(struct hbuf_pool *pool, int fd)
{
	int ret;

	pthread_mutex_lock(&hbl_lock);
	hbl_fd_close(&pool->key_fd);
	ret = hbl_fd_keep(&pool->key_fd, fd);
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

/* Returns 1 if it had to create the file. */
static int open_key(struct hbuf_pool *pool, const char *path, unsigned int flags)
{
	HBL_MAKES_FDS;
	/* With O_NONBLOCK a FIFO named by mistake is refused rather than waited for. */
	int mode = (flags & HBUF_RDONLY ? O_RDONLY : O_RDWR) | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	/* In /tmp, O_CREAT is refused for another user's file even if its mode allows us. */
	int fd = open(path, mode);
	bool create = fd < 0 && errno == ENOENT && (flags & HBUF_CREATE);

	if (create)
		fd = open(path, mode | O_CREAT, 0600);
	return keep_key(pool, fd < 0 ? hbl_key_error(errno) : fd) ?: create;
}

static int make_unnamed_key(struct hbuf_pool *pool)
{
	HBL_MAKES_FDS;
	int fd = memfd_create("hbuf-key", MFD_CLOEXEC);

	return keep_key(pool, fd < 0 ? -errno : fd);
}

static int open_embedded(struct hbuf_pool **out, const struct hbuf_pool_params *params)
{
	HBL_NO_CANCEL;
	struct hbuf_pool *pool = hbl_pool_new();
	struct hbuf_pool_config config = {};
	struct hbl_link link;
	int ret;

	if (!pool)
		return -ENOMEM;
	if (params)
		hbl_config_from_params(&config, params);
	ret = params && params->memory_fd ? -EOPNOTSUPP : hbl_embedded_create(&link, &config);
	if (ret)
		hbl_explain_config(&config, ret);
	else
		pool->link = link;
	return hbl_pool_start(pool, ret, out);
}

static int open_now(struct hbuf_pool **out, const char *server, const char *path,
		    unsigned int flags, const struct hbuf_pool_params *params)
{
	int ret = check_request(flags & ~HBUF_EMBEDDED, params);
	struct hbuf_pool *pool;

	if (ret)
		return ret;
	if (path ? flags & HBUF_EMBEDDED : !(flags & HBUF_CREATE))
		return -EINVAL;
	if (flags & HBUF_EMBEDDED)
		return server ? -EINVAL : open_embedded(out, params);

	ret = open_link(&pool, server);
	if (ret)
		return ret;
	ret = path ? open_key(pool, path, flags) : make_unnamed_key(pool);

	/* Waiters need a new file's rights at once. A refused open must not alter an old one. */
	if (ret > 0)
		ret = params ? set_key_rights(pool->key_fd, params) : 0;
	ret = ret ?: attach(pool, flags, params, HBUF_NOWAIT);
	if (!ret && params && (flags & HBUF_CREATE))
		ret = set_key_rights(pool->key_fd, params);
	return hbl_pool_start(pool, ret, out);
}

int hbuf_pool_open_fd(struct hbuf_pool **out, int key_fd, unsigned int flags,
		      const struct hbuf_pool_params *params)
{
	struct hbuf_pool *pool;
	int ret;

	ret = check_request(flags, params) ?: open_link(&pool, NULL);
	if (ret)
		return ret;
	pthread_mutex_lock(&hbl_lock);
	ret = hbl_fd_keep_copy(&pool->key_fd, key_fd);
	pthread_mutex_unlock(&hbl_lock);
	ret = ret ?: attach(pool, flags, params, HBUF_NOWAIT);
	return hbl_pool_start(pool, ret, out);
}

static int sleep_until(uint64_t deadline)
{
	uint32_t never_woken = 0;
	int ret;

	do
		ret = hbl_sleep_until(&never_woken, 0, deadline);
	while (!ret);
	return ret;
}

/* The path is opened afresh for each turn, as it may name another file by then. */
static int wait_for_creator(struct hbuf_pool *pool, const char *path, unsigned int flags,
			    uint64_t deadline)
{
	unsigned int denied = 0;
	uint64_t turn;
	int ret;

	do {
		turn = hbuf_after_ms(KEY_POLL_MS);
		if (turn > deadline)
			turn = deadline;
		pthread_testcancel();

		ret = open_key(pool, path, flags);
		if (!ret)
			ret = attach(pool, flags, NULL, turn);
		else if (ret == -ENOENT ||
			 (ret == -EACCES && ++denied < DENIED_POLLS && turn < deadline))
			ret = hbl_check_link(&pool->link) ?: sleep_until(turn);
	} while (ret == -ETIMEDOUT && turn < deadline);
	if (ret == -ETIMEDOUT)
		return hbl_timed_out("the pool to be created: check the key file's path");
	return ret;
}

static void abandon_pool(void *pool)
{
	hbl_pool_start(pool, -ECANCELED, NULL);
}

/* The library's one cancellation point, as there is no client yet to interrupt. */
static int wait_unless_cancelled(struct hbuf_pool *pool, const char *path, unsigned int flags,
				 uint64_t deadline)
{
	int ret;

	pthread_cleanup_push(abandon_pool, pool);
	ret = wait_for_creator(pool, path, flags, deadline);
	pthread_cleanup_pop(false);
	return ret;
}

int hbuf_pool_connect(struct hbuf_pool **out, const char *server, const char *path,
		      unsigned int flags, const struct hbuf_pool_params *params, uint64_t deadline)
{
	struct hbuf_pool *pool;
	int ret;

	if (deadline == HBUF_NOWAIT)
		return open_now(out, server, path, flags, params);
	if (!path || (flags & ~HBUF_RDONLY) || params)
		return -EINVAL;
	ret = open_link(&pool, server);
	return ret ?: hbl_pool_start(pool, wait_unless_cancelled(pool, path, flags, deadline), out);
}

int hbuf_pool_open(struct hbuf_pool **out, const char *path, unsigned int flags,
		   const struct hbuf_pool_params *params)
{
	return open_now(out, NULL, path, flags, params);
}

int hbuf_pool_wait(struct hbuf_pool **out, const char *path, unsigned int flags, uint64_t deadline)
{
	if (flags & ~HBUF_RDONLY)
		return -EINVAL;
	return hbuf_pool_connect(out, NULL, path, flags, NULL, deadline);
}
