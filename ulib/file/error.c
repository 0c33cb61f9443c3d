// SPDX-License-Identifier: MIT
/* What each errno means when it comes from a file, where hbuf_strerror() would blame a pool. */
#include <errno.h>
#include <string.h>

#include "hbuf.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): each entry has its index */
static const char *const sentences[] = {
	[ENOSPC] = "The disk is full: free some space on the file's file system, then write or "
		   "flush again.",
	[EDQUOT] = "This user's disk quota is used up: remove files or have it raised, then write "
		   "or flush again.",
	[EFBIG] =
		"The file would be too large: stay within 'ulimit -f' and the file system's limit.",
	[EIO] = "The disk failed to read or write: see the kernel's log, and do not trust what was "
		"written since the last sync.",
	[ENOENT] = "No file has that path: check it and its directory, or give O_CREAT.",
	[EEXIST] = "The file exists already: use another path, or leave out O_EXCL.",
	[EACCES] = "This user may not open the file: check its mode, owner and directory.",
	[EROFS] =
		"The file system or the pool's client is read-only: write somewhere else, or read "
		"into memory that you can write.",
	[EBADFD] = "The path is not a regular file: use plain I/O for a directory, pipe or device.",
	[EBADF] = "The file is read-only, its pool is closed, or it belongs to the parent process: "
		  "open your own, with O_RDWR to write.",
	[EWOULDBLOCK] =
		"Another open file has a lock on it: wait for that to be closed or unlocked.",
	[EFAULT] = "The range is not within one buffer: check the pointer and the length.",
	[EINVAL] =
		"An argument makes no sense: look for an unknown flag, O_WRONLY, O_APPEND, a bad size, "
		"offset or alignment, or a reserved field that is not zero.",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

const char *hbuf_file_strerror(int err)
{
	unsigned int nr = err < 0 ? -(unsigned int)err : err;

	if (nr < sizeof(sentences) / sizeof(*sentences) && sentences[nr])
		return sentences[nr];
	return strerrordesc_np(nr) ?: "Unknown error.";
}
