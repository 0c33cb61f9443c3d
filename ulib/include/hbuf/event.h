/* SPDX-License-Identifier: MIT */
/* Events. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Events
 *
 * An event tells a client of something that happened outside its own calls. Events wait
 * until hbuf_events() reads them, and meanwhile hbuf_pool_fd() polls as readable.
 */

/**
 * enum hbuf_event_type - what an event tells
 * @HBUF_EVENT_SPACE: memory was freed since HBUF_ALLOC_NOTIFY: try again
 * @HBUF_EVENT_RETURNED: only your reference to a lent buffer is left: hbuf_take() it
 * @HBUF_EVENT_ATTR_DELETED: an attribute went, and its delete callback has just run
 * @HBUF_EVENT_KEYVAL_DESTROYED: a freed keyval's last attribute has gone
 */
enum hbuf_event_type {
	HBUF_EVENT_SPACE = 1,
	HBUF_EVENT_RETURNED,
	HBUF_EVENT_ATTR_DELETED,
	HBUF_EVENT_KEYVAL_DESTROYED,
};

/**
 * struct hbuf_event - one event. Ignore types that you do not know.
 * @type: an &enum hbuf_event_type
 * @result: what the callback returned, if any
 * @handle: the handle concerned, if any
 * @keyval: the keyval concerned, if any
 * @spare: zero
 * @reserved: zero
 */
struct hbuf_event {
	uint32_t type;
	int32_t result;
	hbuf_handle handle;
	hbuf_keyval keyval;
	uint32_t spare;
	uint64_t reserved[2];
};

/**
 * hbuf_events() - read the client's events, and run the callbacks that wait
 * @pool: a client
 * @events: out
 * @count: room in @events
 * @deadline: for the first event
 *
 * Return: how many, or an error.
 */
int hbuf_events(struct hbuf_pool *pool, struct hbuf_event *events, unsigned int count,
		uint64_t deadline);
