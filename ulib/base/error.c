// SPDX-License-Identifier: MIT
/* What each errno means when it comes from hbuf. */
#include <errno.h>
#include <inttypes.h>
#include <linux/hbuf.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "hbuf.h"

static const char *const sentences[] = {
	[0] = "Success.",
	[ENODEV] = "The hbuf module is not loaded: run 'modprobe hbuf' as root (and pass /dev/hbuf "
		   "into a container), set HBUF_SERVER to a running server's socket, or start one "
		   "by 'hbufctl run -- COMMAND' or Python's 'with hbuf.serve():'.",
	[ECONNREFUSED] =
		"No hbuf server listens on that socket: check that HBUF_SERVER is its "
		"absolute path, start one with 'hbufctl serve SOCKET', or unset HBUF_SERVER "
		"to use the module.",
	[ESHUTDOWN] = "The hbuf server has stopped, and its pools with it: copy out any data that "
		      "you need, close the pool, and open it again once there is a server.",
	[EPROTO] = "The hbuf server does not understand this library: run a newer server.",
	[ENFILE] = "The hbuf server, or the whole system, can open no more files or threads: close "
		   "some clients, or raise the server's 'ulimit -n' and 'ulimit -u'.",
	[EPERM] = "This user may not open /dev/hbuf, or the server's socket: join the group that "
		  "owns it, or have its owner change its group or mode.",
	[EACCES] =
		"This user may not open or set up the pool's key file: check its mode, group and "
		"directory, or open the pool read-only.",
	[EROFS] = "The client or the key file is read-only: open the pool for writing, "
		  "through a key file that you can write.",
	[ENOENT] = "Nothing has that path, name or index: check it and its directory, and create "
		   "the object first or wait for its creator.",
	[EEXIST] =
		"It exists already, or with other parameters: give the same or none, use another name or index, or subscribe to a broadcast.",
	[EBADFD] = "The key is not a regular file: name a pool by an ordinary empty file.",
	[ENAMETOOLONG] = "The name is too long: use at most 63 bytes, or a shorter path.",
	[ESTALE] = "The handle names nothing in this pool or table any more: keep a reference for "
		   "as long as you use it.",
	[EALREADY] = "This client does not have that buffer: it was already freed, sent, published "
		     "or released, so stop using it.",
	[EFAULT] = "The pointer is not the start of a buffer that this client allocated: pass it "
		   "back as you got it, and release received buffers with hbuf_put().",
	[EMSGSIZE] = "The range runs past the end of the buffer: use a smaller length or offset.",
	[EFBIG] = "The size is more than the pool allows: a buffer must fit one segment (at most "
		  "1 GiB) and the pool its max_size (at most 256 GiB).",
	[ENOSPC] =
		"The pool or table is full (or, for a file, the disk): free or release something, wait with a deadline, or create it larger.",
	[ERANGE] =
		"The index is beyond the table's max_entries, or the text beyond its room: use a "
		"smaller one, or make more room.",
	[EIDRM] =
		"The table, channel, queue or key file was removed or replaced while open: close it and open it again.",
	[ENOKEY] = "There is no such keyval, or it was freed: create it, or find it by name again.",
	[ENODATA] = "The handle has no attribute under that keyval: set one first.",
	[EREMOTE] = "The keyval and its callbacks belong to another client: do this there, or make "
		    "the keyval with HBUF_KEYVAL_COPY.",
	[EDQUOT] =
		"This is beyond the client's quota or the channel's limits: release some buffers, ask for less, or raise them.",
	[ENOMEM] = "The system or this cgroup has no memory to spare: use a smaller pool, or raise "
		   "the cgroup's memory.max.",
	[ENOBUFS] = "The pools of this user, or of this server, would exceed their memory limit: "
		    "choose a smaller size, close a pool, or raise "
		    "/sys/module/hbuf/parameters/max_user_mib or the server's --memory-limit.",
	[ETOOMANYREFS] =
		"This user's pools have all the queued messages, handles, table entries and unread "
		"events that they may: release some, or raise "
		"/sys/module/hbuf/parameters/max_user_record_mib or the server's --memory-limit.",
	[EADDRNOTAVAIL] = "The address space has no room for the pool's max_size: lower max_size, "
			  "or raise 'ulimit -v'.",
	[EMLINK] = "A count is over its limit: use fewer, within the limits that the manual lists.",
	[ENOLCK] =
		"RLIMIT_MEMLOCK is too low to register the pool with io_uring, or to map it under "
		"mlockall(): raise 'ulimit -l', or go on with unregistered I/O.",
	[ENXIO] =
		"No memory provider has that name: use pages, contig or memfd, or load the module "
		"that has it.",
	[EDOM] =
		"The buffer shares a page with another: allocate a whole number of pages to export.",
	[EMEDIUMTYPE] =
		"It is of the wrong kind: give a pool a memfd with F_SEAL_SHRINK and no write seal, "
		"import only a dma-buf or a sync_file, and export an import to use it.",
	[EPROTOTYPE] = "The channel carries another type than this end expects: rebuild one side, "
		       "or unlink the channel to change its type.",
	[EOWNERDEAD] = "The receiver died before it replied: call again if that is safe, or give "
		       "the channel redelivery and a second receiver.",
	[ENOMSG] = "The request was released or dropped with no reply: check that the receiver "
		   "replies to every request.",
	[EDESTADDRREQ] = "No one awaits a reply to that message: it came from a sender, or was "
			 "answered or released already, so release it if you still hold it.",
	[EBADMSG] =
		"The message is not a frame, or does not fit its buffers: check the sender, and "
		"the frame's size, strides and offsets.",
	[EPROTONOSUPPORT] = "The frame is of a later version than this library reads: use a newer "
			    "library.",
	[EBUSY] = "It is still in use: wait until the other references or users have gone.",
	[EAGAIN] = "The call would have to wait: try again later, or give it a deadline.",
	[ETIMEDOUT] = "The deadline passed: check that the other side is running, and that the "
		      "deadline is absolute, as from hbuf_after_ms().",
	[EINTR] = "A signal ended the wait: call again to go on.",
	[EPIPE] = "Every receiver has gone: start one, or open the end with stay to keep "
		  "queueing.",
	[ECONNRESET] =
		"A sender died before it closed its end, so the stream may be cut short: restart it, and open with stay to wait.",
	[ECANCELED] = "The wait was interrupted or cancelled, or an operation before it failed: "
		      "turn the interrupt off or see to that failure, and try again.",
	[EBADF] =
		"The object is closed, goes the other way, or belongs to another client or to the "
		"parent process: open your own.",
	[EOPNOTSUPP] = "This back end or kind of memory cannot do that: the manual lists "
		       "the features of each.",
	[EINVAL] = "An argument makes no sense: look for a zero size, an unknown flag, a bad "
		   "alignment or a reserved field that is not zero.",
	[ENOTTY] = "The hbuf module is older than this library: load a newer one.",
	[E2BIG] = "The hbuf module is too old for a parameter that was given: load a newer one.",
};

const char *hbuf_strerror(int err)
{
	unsigned int nr = err < 0 ? -(unsigned int)err : err;

	if (nr < sizeof(sentences) / sizeof(*sentences) && sentences[nr])
		return sentences[nr];
	return strerrordesc_np(nr) ?: "Unknown error.";
}

/* Small, as the loader has little room for the threads' data of a library that comes late. */
static __thread struct {
	int err;
	char sentence[252];
} last_failure;

int hbl_fail(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(last_failure.sentence, sizeof(last_failure.sentence), format, args);
	va_end(args);
	last_failure.err = err;
	return err;
}

void hbl_forget_failure(void)
{
	last_failure.err = 0;
}

int hbl_timed_out(const char *awaited)
{
	return hbl_fail(-ETIMEDOUT, "Timed out while waiting for %s.", awaited);
}

int hbl_table_full(void)
{
	return hbl_fail(-ENOSPC, "The table is full: remove an entry, or create it with a larger "
				 "max_entries.");
}

int hbl_table_too_large(uint64_t max_entries)
{
	return hbl_fail(-EMLINK, "max_entries can be at most %u, and %" PRIu64 " was given.",
			HBUF_MAX_SLOTS, max_entries);
}

int hbl_batch_too_large(unsigned int count)
{
	return hbl_fail(-EMLINK, "One call can have %u operations or messages, and %u were given.",
			HBUF_BATCH_MAX, count);
}

int hbl_holds_too_many(void)
{
	return hbl_fail(-EDQUOT, "This receiver holds as many messages as its channel's max_held "
				 "allows: release one first.");
}

const char *hbuf_error_detail(int err)
{
	return err && (err < 0 ? err : -err) == last_failure.err ? last_failure.sentence :
								   hbuf_strerror(err);
}
