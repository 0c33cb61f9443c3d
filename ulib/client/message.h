/* SPDX-License-Identifier: MIT */
/* The library's note in a struct hbuf_msg. */
#ifndef HBL_MESSAGE_H
#define HBL_MESSAGE_H

#include "client/client.h"

/*
 * A send leaves a message's handle for the caller to read, so it notes in the
 * reserved field that the reference has gone. The note is made from the handle,
 * and so lapses if the caller puts another there.
 */
#define HBL_RELEASED 0xaU
#define HBL_RELEASED_SHIFT 28

static inline uint32_t hbl_released_note(hbuf_handle handle)
{
	return HBL_RELEASED << HBL_RELEASED_SHIFT |
	       handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HBL_RELEASED_SHIFT);
}

static inline void hbl_msg_sent(struct hbuf_msg *msg, hbuf_handle handle, uint32_t flags)
{
	msg->handle = handle;
	msg->reserved = flags ? 0 : hbl_released_note(handle);
}

static inline bool hbl_msg_needs_release(const struct hbuf_msg *msg)
{
	return msg->handle &&
	       (likely(!msg->reserved) || msg->reserved != hbl_released_note(msg->handle));
}

static inline bool hbl_msg_reserved_ok(const struct hbuf_msg *msg)
{
	return likely(!msg->reserved) || msg->reserved >> HBL_RELEASED_SHIFT == HBL_RELEASED;
}

#endif
