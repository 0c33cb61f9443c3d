// SPDX-License-Identifier: MIT
/* Opening and closing a file. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file/file.h"
#include "uring/ring.h"

#define DEFAULT_WINDOW (256 << 10)
#define BOUNCE_SIZE (1 << 20)
#define MIN_ALIGN 512
#define MAX_ALIGN (1 << 20)

static const struct hbuf_file_params defaults;

static bool choices_ok(int oflags, const struct hbuf_file_params *params)
{
	return !(oflags & ~(O_RDWR | O_CREAT | O_EXCL | O_TRUNC | O_NOFOLLOW | O_CLOEXEC)) &&
	       (!(oflags & O_TRUNC) || (oflags & O_RDWR)) &&
	       (!(oflags & O_EXCL) || (oflags & O_CREAT)) &&
	       !(params->flags & ~(HBUF_FILE_NO_ACCUMULATOR | HBUF_FILE_NO_SIEVE)) &&
	       !(params->mode & ~ALLPERMS) && params->accumulator_size <= HBL_FILE_MAX_IO &&
	       params->sieve_size <= HBL_FILE_MAX_IO &&
	       (!params->align || (powerof2(params->align) && params->align >= MIN_ALIGN &&
				   params->align <= MAX_ALIGN)) &&
	       hbl_reserved_ok(params);
}

/* That a file accepts O_DIRECT proves little: some then use the page cache all the same. */
static int choose_alignment(struct hbuf_file *file, uint32_t least)
{
	uint32_t align = least, mem_align = MIN(least, (uint32_t)getpagesize());
	struct statx st;

	if (statx(file->fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_DIOALIGN, &st))
		return -errno;
	if (!S_ISREG(st.stx_mode))
		return -EBADFD;
	if (st.stx_mask & STATX_DIOALIGN) {
		/* Here zero is a definite no. */
		align = st.stx_dio_offset_align ? MAX(st.stx_dio_offset_align, least) : 0;
		mem_align = st.stx_dio_mem_align;
	}

	/* Either call also clears the O_NONBLOCK that open_path() gave. */
	file->direct = file->fd_direct = align &&
					 !fcntl(file->fd, F_SETFL, file->status_flags | O_DIRECT);
	if (!file->direct)
		return fcntl(file->fd, F_SETFL, file->status_flags) ? -errno : 0;
	file->stats.align = align;
	file->stats.mem_align = mem_align;
	return 0;
}

static size_t staging_bytes(const struct hbuf_file *file, size_t size)
{
	return hbl_block_end(file, roundup(size, getpagesize()));
}

/*
 * Not from the pool, which may be full or read-only. Wiping it on fork() keeps
 * copy-on-write away from pages that a device is filling.
 */
static int map_staging(struct hbuf_file *file, const struct hbuf_file_params *params)
{
	struct hbl_window *run = &file->accumulator, *sieve = &file->sieve;
	char *map;

	if (file->writable && !(params->flags & HBUF_FILE_NO_ACCUMULATOR))
		run->size = staging_bytes(file, params->accumulator_size ?: DEFAULT_WINDOW);
	if (!(params->flags & HBUF_FILE_NO_SIEVE))
		sieve->size = staging_bytes(file, params->sieve_size ?: DEFAULT_WINDOW);
	if (file->direct)
		file->bounce_size = staging_bytes(file, BOUNCE_SIZE);
	file->staging_size = run->size + sieve->size + file->bounce_size + sizeof(*file->ours);

	map = mmap(NULL, file->staging_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		   -1, 0);
	if (map == MAP_FAILED)
		return -errno;
	file->staging = map;
	if (madvise(map, file->staging_size, MADV_WIPEONFORK))
		return -errno;

	run->data = map;
	sieve->data = run->data + run->size;
	file->bounce = sieve->data + sieve->size;
	file->ours = (bool *)(file->bounce + file->bounce_size);
	*file->ours = true;
	return 0;
}

/* The caller holds hbl_lock. */
static void exit_uring(struct hbuf_file *file)
{
	if (file->has_uring) {
		/* This leaves -1 for liburing to close, whether or not the descriptor was still ours. */
		hbl_fd_close(&file->uring.ring_fd);
		io_uring_queue_exit(&file->uring);
	}
	file->has_uring = false;
}

/* A child forked just before the ring is attached would keep it, and so the hold. */
static void file_disconnect(struct hbl_child *child, bool forked)
{
	if (forked)
		exit_uring(container_of(child, struct hbuf_file, child));
}

/* Without a ring, which many containers forbid, system calls move the same bytes as safely. */
static void join_pool(struct hbuf_file *file, struct hbuf_pool *pool)
{
	file->child.disconnect = file_disconnect;
	pthread_mutex_lock(&hbl_lock);
	file->has_uring = file->direct && !io_uring_queue_init(1, &file->uring, 0);
	if (file->has_uring && hbl_fd_keep(&file->uring.ring_fd, file->uring.ring_fd))
		exit_uring(file);
	hbl_child_add(pool, &file->child);
	pthread_mutex_unlock(&hbl_lock);

	if (file->has_uring && hbuf_ring_attach(&file->ring, pool, &file->uring, NULL))
		file->ring = NULL;
}

static void leave_pool(struct hbuf_file *file)
{
	hbuf_ring_detach(file->ring);

	pthread_mutex_lock(&hbl_lock);
	exit_uring(file);
	pthread_mutex_unlock(&hbl_lock);
	hbl_child_remove(&file->child);
}

/* Returns what close() did: a network file system may report a failed write only there. */
static int free_file(struct hbuf_file *file)
{
	int fd, ret;

	pthread_mutex_lock(&hbl_lock);
	fd = hbl_fd_release(&file->fd);
	pthread_mutex_unlock(&hbl_lock);
	ret = fd >= 0 && close(fd) ? -errno : 0;

	if (file->staging)
		munmap(file->staging, file->staging_size);
	free(file);
	return ret;
}

static int open_path(struct hbuf_file *file, const char *path, int oflags, mode_t mode)
{
	/* O_NONBLOCK lets a FIFO be refused, not waited for. */
	int ret, fd = open(path, oflags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, mode);

	if (fd < 0)
		return errno == EISDIR ? -EBADFD : -errno;
	pthread_mutex_lock(&hbl_lock);
	ret = hbl_fd_keep(&file->fd, fd);
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

static int copy_fd(struct hbuf_file *file, int fd, int oflags)
{
	int ret;

	file->status_flags = oflags & ~O_DIRECT;
	file->lent = true;
	file->lent_direct = file->fd_direct = oflags & O_DIRECT;
	pthread_mutex_lock(&hbl_lock);
	ret = hbl_fd_keep_copy(&file->fd, fd);
	pthread_mutex_unlock(&hbl_lock);
	return ret;
}

/* By @path, or if that is NULL, by @fd. */
static int open_file(struct hbuf_file **out, struct hbuf_pool *pool, const char *path, int fd,
		     int oflags, const struct hbuf_file_params *params)
{
	HBL_MAKES_FDS;
	struct hbuf_file *file = malloc(sizeof(*file));
	int ret;

	if (!file)
		return -ENOMEM;
	*file = (struct hbuf_file){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.fd = -1,
		.writable = oflags & O_RDWR,
		.stats = { .align = 1, .mem_align = 1 },
	};

	ret = path ? open_path(file, path, oflags, params->mode ?: 0666) :
		     copy_fd(file, fd, oflags);
	ret = ret ?: choose_alignment(file, params->align);
	if (!ret && file->lent)
		ret = hbl_io_set_direct(file, file->lent_direct);
	ret = ret ?: map_staging(file, params);
	if (ret) {
		free_file(file);
		return ret;
	}
	join_pool(file, pool);
	*out = file;
	return 0;
}

int hbuf_file_open(struct hbuf_file **file, struct hbuf_pool *pool, const char *path, int oflags,
		   const struct hbuf_file_params *params)
{
	params = params ?: &defaults;
	if (!path || !choices_ok(oflags, params))
		return -EINVAL;
	return HBL_ENTERED(pool, open_file(file, pool, path, -1, oflags, params));
}

int hbuf_file_open_fd(struct hbuf_file **file, struct hbuf_pool *pool, int fd,
		      const struct hbuf_file_params *params)
{
	int oflags = fcntl(fd, F_GETFL);

	params = params ?: &defaults;
	if (oflags < 0 || (oflags & O_PATH))
		return -EBADF;
	if (!choices_ok(oflags & (O_ACCMODE | O_APPEND), params))
		return -EINVAL;
	return HBL_ENTERED(pool, open_file(file, pool, NULL, fd, oflags, params));
}

int hbuf_file_close(struct hbuf_file *file)
{
	HBL_NO_CANCEL;
	int flushed, closed;

	if (!file)
		return 0;
	/* If the program has closed the descriptor, the flush must fail, not write to another file. */
	pthread_mutex_lock(&hbl_lock);
	hbl_fd_verify(&file->fd);
	pthread_mutex_unlock(&hbl_lock);
	flushed = *file->ours ? hbuf_file_flush(file, 0, 0, 0) : 0;
	leave_pool(file);
	closed = free_file(file);
	return flushed ?: closed;
}
