/* SPDX-License-Identifier: MIT */
/* Requests and replies. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Calls
 *
 * A call sends a request to a channel's shared queue, and brings one reply back to the end
 * that made it. A service is an ordinary receiver that answers with hbuf_reply(). Several can
 * share the queue. Neither message is copied, and subscribers see neither.
 *
 * A call that gets no reply ends with one of these errors:
 *
 * - -EPIPE: the channel has no receiver. An end opened with stay waits for one instead.
 * - -EOWNERDEAD: the receiver died, or closed its client, while it had the request. With
 *   HBUF_CHAN_REDELIVER the request goes to another receiver first, if there is one.
 * - -ENOMSG: the receiver released the request, or the queue dropped it.
 * - -EIDRM: the channel was unlinked.
 * - -EDQUOT: the caller is read-only, and the reply did not fit the pool's reader_quota.
 *
 * Closing a calling end, or the death of its process, cancels its calls.
 */
#define HBUF_CALLS_MAX 4096 /* that one end has started and not finished; then -EMLINK */

/**
 * hbuf_caller_open() - open a calling end of a channel, which is created if need be
 * @chan: out
 * @pool: as for hbuf_sender_open()
 * @name: 1 to 63 bytes
 * @params: as for hbuf_sender_open()
 *
 * A caller is not a sender: its leaving does not end the stream. Its descriptor, from
 * hbuf_chan_fd(), has POLLIN while one of its calls is ready for hbuf_call_finish().
 *
 * Return: 0; -EEXIST if the channel has no shared queue.
 */
int hbuf_caller_open(struct hbuf_chan **chan, struct hbuf_pool *pool, const char *name,
		     const struct hbuf_end_params *params);

/**
 * hbuf_call() - send a request, and wait for its reply
 * @chan: a calling end
 * @request: as for hbuf_send_msgs(). Its buffer or reference is given up even if the call
 *	fails, unless its flags keep one. With those, it has a handle afterwards if it was sent.
 * @reply: out, with a reference to release with hbuf_put(). It may be @request.
 * @deadline: for the reply. A call whose wait ends early, for any reason, is cancelled.
 */
int hbuf_call(struct hbuf_chan *chan, struct hbuf_msg *request, struct hbuf_msg *reply,
	      uint64_t deadline);

/**
 * hbuf_call_start() - send a request; this never waits
 * @chan: a calling end
 * @request: as for hbuf_send_msgs(), and so still yours after a failure
 *
 * Return: the call's number, which is positive; or an error.
 */
int hbuf_call_start(struct hbuf_chan *chan, struct hbuf_msg *request);

/**
 * hbuf_call_finish() - wait for a call to end, and collect its reply or its error
 * @chan: the end that started it
 * @call: its number, or 0 for whichever ends first
 * @reply: out, with a reference to release with hbuf_put(). Whether the call succeeded or
 *	failed, its seq is the call's number. If no call ended, as after -ETIMEDOUT, it is 0.
 * @deadline: when to stop waiting. The call goes on.
 *
 * Return: 0, or an error; -ENOENT if the end has no such call.
 */
int hbuf_call_finish(struct hbuf_chan *chan, int call, struct hbuf_msg *reply, uint64_t deadline);

/**
 * hbuf_call_cancel() - give up a call that has not been finished
 * @chan: the end that started it
 * @call: its number
 *
 * A request that still waits in the queue is withdrawn. A reply is freed, now or when it comes.
 */
int hbuf_call_cancel(struct hbuf_chan *chan, int call);

/**
 * hbuf_reply() - answer a request, and release it; this never waits
 * @chan: a receiving end, of a writable client, on the queue that the request came from
 * @request: as it was received. hbuf_recv_next() passes over it afterwards.
 * @reply: as for hbuf_send_msgs(). It may be @request, or any part of its buffer.
 *
 * If the caller has gone or given up, this succeeds too, and the reply is released.
 *
 * Return: 0; -EDESTADDRREQ if the message came from a sender, or has been answered or released.
 */
int hbuf_reply(struct hbuf_chan *chan, struct hbuf_msg *request, struct hbuf_msg *reply);
