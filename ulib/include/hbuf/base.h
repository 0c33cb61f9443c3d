/* SPDX-License-Identifier: MIT */
/* What the other headers share: types, errors and deadlines. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/* For the hottest calls, which are worth saving a jump through the PLT. */
#if defined(__GNUC__) && !defined(__clang__)
#define HBUF_HOT __attribute__((__noplt__))
#else
#define HBUF_HOT
#endif

struct hbuf_pool;
struct hbuf_chan;
struct hbuf_table;
struct hbuf_batch;
struct hbuf_ring;
struct io_uring;
struct io_uring_sqe;

/**
 * typedef hbuf_handle - names a published buffer to every client of its pool; never zero
 */
typedef uint64_t hbuf_handle;

/**
 * hbuf_strerror() - one sentence with an error's cause and remedy
 * @err: as a call returned it, or its negation
 *
 * Return: a string that is never freed.
 */
const char *hbuf_strerror(int err);

/**
 * hbuf_error_detail() - like hbuf_strerror(), with the particulars of this thread's last failure
 * @err: as the call that has just failed returned it
 *
 * It gives the size that did not fit, the limit that was met, or what was awaited. For the results
 * of a batch or of io_uring, use hbuf_strerror(), since several can fail at once. For a file, use
 * hbuf_file_strerror().
 *
 * The text may quote a name or a type that another client chose: escape it to print it.
 *
 * Return: a string that lasts until this thread's next call to the library.
 */
const char *hbuf_error_detail(int err);

/**
 * DOC: Deadlines
 *
 * A call that can wait takes a deadline: an absolute time on CLOCK_MONOTONIC, in
 * nanoseconds. hbuf_after_ms() makes one. If the deadline passes, the call fails with
 * -ETIMEDOUT. With HBUF_NOWAIT, a call that would have to wait fails at once, with
 * -EAGAIN unless it names another error. A signal handler ends a wait with -EINTR,
 * unless it was installed with SA_RESTART.
 */
#define HBUF_NOWAIT UINT64_C(0) /* never wait */
#define HBUF_FOREVER UINT64_MAX /* wait with no limit */

/**
 * hbuf_after_ms() - the deadline that lies @ms milliseconds from now
 * @ms: how long to wait
 */
uint64_t hbuf_after_ms(uint64_t ms);
