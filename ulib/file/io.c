// SPDX-License-Identifier: MIT
/* Moving an aligned range between memory and a file. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file/file.h"

int hbl_io_set_direct(struct hbuf_file *file, bool direct)
{
	if (direct != file->fd_direct &&
	    fcntl(file->fd, F_SETFL, file->status_flags | (direct ? O_DIRECT : 0)))
		return -errno;
	file->fd_direct = direct;
	return 0;
}

/* The caller's buffer is the device's until the completion, so no signal ends the wait. */
static int run_request(struct hbuf_file *file)
{
	int ret = io_uring_submit_and_wait(&file->uring, 1);
	struct io_uring_cqe *cqe;

	if (ret != 1) {
		file->ring_failed = true;
		return -EINTR; /* nothing has started: try again, without the ring */
	}
	do {
		ret = io_uring_wait_cqe(&file->uring, &cqe);
	} while (ret == -EINTR || ret == -EAGAIN);
	if (ret) {
		file->ring_failed = true;
		return ret;
	}
	ret = cqe->res;
	io_uring_cqe_seen(&file->uring, cqe);
	return ret;
}

static int by_ring(struct hbuf_file *file, const struct hbl_span *span, size_t len, bool write)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&file->uring);
	int refused = 0, ret;

	/*
	 * The kernel wants whole blocks in each page of a fixed buffer, whatever
	 * statx() says of addresses. The ring's hold covers a plain request as well.
	 */
	if ((uintptr_t)span->buf % file->stats.align)
		io_uring_prep_rw(write ? IORING_OP_WRITE : IORING_OP_READ, sqe, file->fd, span->buf,
				 len, span->offset);
	else if (write)
		refused = hbuf_prep_write(file->ring, sqe, file->fd, span->buf, len, span->offset);
	else
		refused = hbuf_prep_read(file->ring, sqe, file->fd, span->buf, len, span->offset);

	/* A refused request is a no-op, which must still leave the ring. */
	ret = run_request(file);
	return refused ?: ret;
}

/* This needs no hold: a process cannot end, nor its client, until the call has. */
static int by_system_call(struct hbuf_file *file, const struct hbl_span *span, size_t len,
			  bool write)
{
	ssize_t ret = write ? pwrite(file->fd, span->buf, len, span->offset) :
			      pread(file->fd, span->buf, len, span->offset);

	return ret < 0 ? -errno : ret;
}

/* The kernel shortens a write to fit RLIMIT_FSIZE, and may then refuse it as unaligned. */
static int write_error(int error, uint64_t end)
{
	struct rlimit limit;

	if (error == -EINVAL && !getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur)
		return -EFBIG;
	return error ?: -EIO;
}

static int transfer(struct hbuf_file *file, struct hbl_span *span, bool write, bool direct)
{
	bool zero_copy = direct && span->memory == HBL_MEM_POOL;
	int ret = hbl_io_set_direct(file, direct);

	if (ret)
		return ret;
	while (span->len) {
		size_t len = MIN(span->len, hbl_block_start(file, HBL_FILE_MAX_IO));

		++*(write ? &file->stats.writes : &file->stats.reads);
		if (zero_copy && hbl_file_has_ring(file))
			ret = by_ring(file, span, len, write);
		else
			ret = by_system_call(file, span, len, write);
		if (ret == -EINTR)
			continue;
		if (ret <= 0)
			return write ? write_error(ret, span->offset + len) : ret;

		hbl_span_advance(span, ret);
		if (zero_copy)
			file->stats.zero_copy += ret;
		/* Only the end of the file stops a read within a block. */
		if (!write && span->offset % file->stats.align)
			break;
	}
	return 0;
}

int hbl_io_read(struct hbuf_file *file, struct hbl_span *span)
{
	return transfer(file, span, false, file->direct);
}

int hbl_io_write(struct hbuf_file *file, struct hbl_span *span)
{
	return transfer(file, span, true, file->direct);
}

/* Needs no alignment. The kernel writes such pages back before any direct I/O on them. */
int hbl_io_write_cached(struct hbuf_file *file, struct hbl_span *span)
{
	return transfer(file, span, true, false);
}

/* Never remembered, so that a program can follow a file that grows. */
int64_t hbl_io_size(const struct hbuf_file *file)
{
	struct stat st;

	return fstat(file->fd, &st) ? -errno : st.st_size;
}
