/* SPDX-License-Identifier: MIT */
/* Attachments and calls. These fail the test rather than return an error. */
#ifndef SELFTESTS_PIPELINE_H
#define SELFTESTS_PIPELINE_H

#include "fanout.h"

#define END(...) (&(struct hbuf_end_params){ __VA_ARGS__ })

/* A private buffer of 64 bytes, with the pattern of @seed, that has the only reference to @handle. */
void *carrier_of(struct hbuf_pool *pool, hbuf_handle handle, uint64_t seed);
hbuf_handle publish_carrier(struct hbuf_pool *pool, hbuf_handle handle);

/* Of a buffer that has just the one. */
struct hbuf_buffer_info only_attachment(struct hbuf_pool *pool, hbuf_handle handle);
bool is_stale(struct hbuf_pool *pool, hbuf_handle handle);

/* The handle in the one event that is due, which is HBUF_EVENT_RETURNED; or 0 if none is. */
hbuf_handle returned_handle(struct hbuf_pool *pool);

/* A message with a private buffer that holds the pattern of @tag. */
struct hbuf_msg tagged_msg(struct hbuf_pool *pool, size_t len, uint64_t tag);
struct hbuf_msg receive_msg(struct hbuf_chan *rx);

#endif
