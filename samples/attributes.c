// SPDX-License-Identifier: MIT
/* attributes: private state that follows a buffer and its copies. It needs no module. */
#include <err.h>
#include <errno.h>
#include <hbuf.h>
#include <stdio.h>

#define expect(condition) ((condition) ? (void)0 : errx(1, "line %d: not %s", __LINE__, #condition))

static void check(int result)
{
	if (result < 0)
		errx(1, "%s", hbuf_error_detail(result));
}

/* An attribute is an index into an array of these; duplicates share one. */
struct state {
	int users;
};

static int share_state(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		       uint64_t value, uint64_t *copy, void *extra)
{
	struct state *states = extra;

	states[value].users++;
	*copy = value;
	return 1;
}

static int drop_state(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		      uint64_t value, void *extra)
{
	struct state *states = extra;

	states[value].users--;
	return 0;
}

int main(void)
{
	struct state states[] = { { .users = 1 } };
	const struct hbuf_keyval_params params = {
		.on_copy = share_state,
		.on_delete = drop_state,
		.extra = states,
	};
	struct hbuf_pool *pool, *other;
	struct hbuf_event event;
	hbuf_handle handle, copy;
	hbuf_keyval keyval;
	void *buf;

	check(hbuf_pool_open(&pool, NULL, HBUF_CREATE | HBUF_EMBEDDED, NULL));
	check(hbuf_keyval_create(pool, "state", &params, &keyval));
	check(hbuf_alloc(pool, 64, &buf));
	check(hbuf_publish(pool, buf, 0, &handle));
	check(hbuf_attr_set(pool, handle, keyval, 0));

	check(hbuf_dup(pool, handle, &copy));
	expect(states[0].users == 2);
	check(hbuf_put(pool, copy));
	expect(states[0].users == 1);
	puts("our own calls run the callbacks at once");

	check(hbuf_pool_dup(&other, pool, 0));
	check(hbuf_get(other, handle, NULL, NULL));
	expect(hbuf_dup(other, handle, &copy) == -EREMOTE);
	check(hbuf_put(pool, handle));
	hbuf_pool_close(other);
	expect(states[0].users == 1);
	check(hbuf_events(pool, &event, 1, HBUF_NOWAIT));
	expect(event.type == HBUF_EVENT_ATTR_DELETED && states[0].users == 0);
	puts("a deletion caused by another client's death is queued as an event");

	hbuf_pool_close(pool);
	return 0;
}
