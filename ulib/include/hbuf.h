/* SPDX-License-Identifier: MIT */
/* libhbuf: large buffers, passed between processes and devices with no copy. */

/**
 * DOC: Conventions
 *
 * Include <hbuf.h>, and not the headers under hbuf/ that it is made of.
 *
 * A call that can fail returns a negative errno, which hbuf_strerror() explains.
 * A read-only client that tries to change anything gets -EROFS. A count beyond its
 * stated limit gets -EMLINK.
 *
 * Any call may be made from any thread, but none from a signal handler. The library
 * never prints, aborts, installs a signal handler or starts a thread. Only
 * hbuf_pool_wait() is a cancellation point. The library never uses descriptor 0, 1
 * or 2, even if the program has closed it.
 *
 * Do not begin a call on an object once its close has begun. Do not close an object
 * while a call on it is under way, unless the close function says that you may.
 *
 * In a params struct, zero asks for the default, which each field's comment gives
 * in parentheses. Reserved fields must be zero, so use a designated initialiser.
 * Passing NULL for the struct asks for all of the defaults.
 */

/**
 * DOC: What a failed call leaves behind
 *
 * After a failure you still have the buffers and references that you had before: a
 * buffer that could not be sent or published is still yours to use or free. These
 * calls are the exceptions, and can fail after doing some or all of their work:
 *
 * - A call that runs a delete callback, such as hbuf_put() or hbuf_attr_set(), has
 *   taken effect when it returns that callback's error.
 * - hbuf_recv_next() releases the old messages first, even if it then receives none.
 * - hbuf_call() gives up its request, even if it could not send it.
 * - In a batch, the operations that succeeded are not undone.
 * - hbuf_file_write() may have written some bytes, hbuf_file_read() may have changed
 *   its buffer, and hbuf_file_close() has closed the file.
 *
 * A failure can also leave its mark elsewhere. An allocation may have emptied threads'
 * caches, or dropped messages from queues that allow it, in its search for space.
 * hbuf_pool_grow() keeps the segments that it got. A file that an open created or
 * truncated, such as a key file, stays so. hbuf_dup() may have run callbacks.
 */
#ifndef HBUF_H
#define HBUF_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each may use those before it, and the manual has them in this order. */
/* clang-format off */
#include "hbuf/version.h"
#include "hbuf/base.h"
#include "hbuf/pool.h"
#include "hbuf/alloc.h"
#include "hbuf/handle.h"
#include "hbuf/channel.h"
#include "hbuf/call.h"
#include "hbuf/attach.h"
#include "hbuf/frame.h"
#include "hbuf/table.h"
#include "hbuf/attr.h"
#include "hbuf/event.h"
#include "hbuf/batch.h"
#include "hbuf/uring.h"
#include "hbuf/file.h"
#include "hbuf/inspect.h"
/* clang-format on */

#ifdef __cplusplus
}
#endif

#endif
