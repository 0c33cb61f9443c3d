/* SPDX-License-Identifier: MIT */
/* Direct I/O on files. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Files
 *
 * Direct I/O on a regular file, at any offset and length. Large aligned
 * transfers go between pool buffers and the device with no copy. An accumulator
 * gathers small adjacent writes, and a sieve serves small reads from one larger
 * read. Reads see earlier writes, and the file is never padded.
 *
 * Calls on one file run one at a time, and signals do not end them. In a child
 * of fork() they fail with -EBADF, and closing writes nothing. Once the pool has
 * been closed, reads and writes fail with -EBADF, but gathered writes can
 * still be flushed.
 *
 * Errors here are the file system's, so explain them with hbuf_file_strerror().
 * A file takes no memory from its pool: -ENOSPC always means a full disk.
 */
struct hbuf_file;

#define HBUF_FILE_NO_ACCUMULATOR (1U << 0) /* every write goes to the file at once */
#define HBUF_FILE_NO_SIEVE (1U << 1)	   /* every read comes from the file */

/**
 * struct hbuf_file_params - how a file is opened
 * @flags: HBUF_FILE_NO_*
 * @mode: the permissions of a new file, before the umask (0666)
 * @accumulator_size: bytes (256 KiB), at most 1 GiB; it takes writes below a quarter of that
 * @sieve_size: likewise, for reads
 * @align: a power of two, from 512 bytes to 1 MiB, to use if statx() reports a
 *	smaller alignment or none. With none from either, I/O uses the page cache.
 * @reserved: zero
 */
struct hbuf_file_params {
	uint32_t flags;
	uint32_t mode;
	uint32_t accumulator_size;
	uint32_t sieve_size;
	uint32_t align;
	uint32_t reserved[11];
};

/**
 * hbuf_file_open() - open a file for I/O on a pool's buffers
 * @file: out
 * @pool: a client, which may be read-only
 * @path: a regular file; -EBADFD for anything else
 * @oflags: O_RDONLY or O_RDWR, and O_CREAT, O_EXCL, O_TRUNC and O_NOFOLLOW, as
 *	for open(). O_CLOEXEC may be given, and is always in force. There is no O_WRONLY:
 *	to write part of a block is to read it.
 * @params: the options, or NULL
 *
 * The lack of direct I/O or of io_uring is no failure: see hbuf_file_stat().
 */
int hbuf_file_open(struct hbuf_file **file, struct hbuf_pool *pool, const char *path, int oflags,
		   const struct hbuf_file_params *params);

/**
 * hbuf_file_open_fd() - hbuf_file_open() for a file that is open already
 * @file: out
 * @pool: a client, which may be read-only
 * @fd: stays the caller's. It is O_RDONLY or O_RDWR, without O_APPEND. During a call on @file,
 *	its O_DIRECT flag may differ, so give no other thread or file a copy of it. As any
 *	close does, closing @file drops the process's F_SETLK locks on the file.
 * @params: the options, or NULL
 */
int hbuf_file_open_fd(struct hbuf_file **file, struct hbuf_pool *pool, int fd,
		      const struct hbuf_file_params *params);

/**
 * hbuf_file_fd() - the file's descriptor, or an error
 * @file: which keeps it, so do not close it or change its flags
 *
 * Between calls on @file it suits any system call. Flush before reading or writing through it.
 */
int hbuf_file_fd(struct hbuf_file *file);

/**
 * hbuf_file_close() - write what was gathered, and close the file whatever happens
 * @file: may be NULL; no other call on it may be under way
 *
 * Return: 0, or why some bytes that a write accepted may be lost.
 */
int hbuf_file_close(struct hbuf_file *file);

/**
 * hbuf_file_read() - read, as pread() does
 * @file: the file
 * @buf: any memory; -EROFS if it is in the pool of a read-only client. All @len
 *	bytes may change, even if fewer are read.
 * @len: how many bytes
 * @offset: from where; the range must end by 2^62
 *
 * Return: how many were read, up to the end of the file or the first failure; or
 * that failure if none was.
 */
ssize_t hbuf_file_read(struct hbuf_file *file, void *buf, size_t len, uint64_t offset);

/**
 * hbuf_file_write() - write, as pwrite() does
 * @file: opened with O_RDWR
 * @buf: any memory, free for reuse on return
 * @len: how many bytes
 * @offset: to where; the range must end by 2^62
 *
 * If gathered bytes cannot be written they are kept, and each call that needs
 * them out of the way tries again and reports the failure.
 *
 * Return: how many were written or gathered, up to the first failure; or that
 * failure if none was. After a failure the rest of the range may have old or new bytes.
 */
ssize_t hbuf_file_write(struct hbuf_file *file, const void *buf, size_t len, uint64_t offset);

#define HBUF_FILE_SYNC (1U << 0) /* then fdatasync(); if that ever fails, so does all flushing */

/**
 * hbuf_file_flush() - write out a range's gathered bytes, and forget its cached ones
 * @file: the file
 * @len: how many bytes, or 0 for all that follow @offset
 * @offset: from where
 * @flags: HBUF_FILE_SYNC
 */
int hbuf_file_flush(struct hbuf_file *file, uint64_t len, uint64_t offset, unsigned int flags);

/**
 * hbuf_file_truncate() - set the file's length, as ftruncate() does
 * @file: opened with O_RDWR
 * @size: at most 2^62. Gathered bytes beyond it are dropped.
 */
int hbuf_file_truncate(struct hbuf_file *file, uint64_t size);

/**
 * hbuf_file_lock() - lock or unlock the whole file, as flock() does
 * @file: the file
 * @operation: LOCK_SH, LOCK_EX or LOCK_UN, and LOCK_NB to fail with -EWOULDBLOCK and not wait
 *
 * This writes out the gathered bytes and forgets the cached ones, so that each holder sees what
 * the last one wrote. A signal can end the wait, with -EINTR.
 */
int hbuf_file_lock(struct hbuf_file *file, int operation);

/**
 * hbuf_file_size() - the file's length, counting what was gathered; or an error
 * @file: the file
 */
int64_t hbuf_file_size(struct hbuf_file *file);

#define HBUF_FILE_USES_DIRECT (1U << 0) /* O_DIRECT, not the page cache */
#define HBUF_FILE_USES_URING (1U << 1)	/* io_uring for pool buffers, not pread() and pwrite() */
#define HBUF_FILE_USES_FIXED (1U << 2)	/* the pool is registered: see hbuf_ring_fixed() */

/**
 * struct hbuf_file_stats - how a file does its I/O
 * @uses: HBUF_FILE_USES_*
 * @align: what an offset and a length must be multiples of to avoid all copying
 * @mem_align: likewise, an address
 * @reads: read requests made of the kernel
 * @writes: write requests made of the kernel
 * @zero_copy: bytes that went straight between the pool and the device
 * @gathered: bytes that wait in the accumulator
 * @reserved: zero
 */
struct hbuf_file_stats {
	uint64_t uses;
	uint32_t align;
	uint32_t mem_align;
	uint64_t reads;
	uint64_t writes;
	uint64_t zero_copy;
	uint64_t gathered;
	uint64_t reserved[8];
};

/**
 * hbuf_file_stat() - how the file has done its I/O so far
 * @file: the file
 * @stats: out
 */
int hbuf_file_stat(struct hbuf_file *file, struct hbuf_file_stats *stats);

/**
 * hbuf_file_strerror() - hbuf_strerror() for the errors of hbuf_file_*()
 * @err: as a call returned it, or its negation
 */
const char *hbuf_file_strerror(int err);
