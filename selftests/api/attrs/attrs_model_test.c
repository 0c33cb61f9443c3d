// SPDX-License-Identifier: MIT
/*
 * Random operations on attributes, against a model. Every attribute has a value of
 * its own, so each delete callback is counted apart. HBUF_SEED repeats a run.
 */
#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

#define CLIENTS 3
#define OBJECTS 12
#define PLACES 5
#define MAX_STEPS 100000

enum on_dup {
	DROP,
	COPY,
	ASK
};

/* @users counts attributes, and @due those that have ended with no callback yet. */
static struct keyval {
	hbuf_keyval id;
	enum on_dup on_dup;
	int maker, users, due, destroys;
	bool freed, orphan;
} keyvals[MAX_STEPS + PLACES], *places[PLACES];

/* The odd ones are table entries. @values has 0 where there is no attribute. */
static struct object {
	hbuf_handle handle;
	int owner;
	uint64_t values[PLACES];
} objects[OBJECTS];

/* For each value, delete callbacks that must yet run. */
static unsigned char due[MAX_STEPS * PLACES];
static struct hbuf_pool *root, *clients[CLIENTS];
static struct hbuf_table *views[CLIENTS];
static uint64_t state, last_value;
static int nr_keyvals, events_due[CLIENTS], own_due;

static struct hbuf_table *view_for(const struct object *object, int who)
{
	return (object - objects) & 1 ? views[who] : NULL;
}

static int on_copy(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle, uint64_t value,
		   uint64_t *copy, void *extra)
{
	*copy = value;
	return value % 3 != 0;
}

static int on_delete(struct hbuf_pool *pool, hbuf_keyval id, hbuf_handle handle, uint64_t value,
		     void *extra)
{
	struct keyval *keyval = extra;

	CHECK(id == keyval->id && pool == clients[keyval->maker] && !keyval->destroys);
	CHECK(value <= last_value && due[value]-- > 0 && keyval->due-- > 0);
	own_due--;
	return 0;
}

static void on_destroy(hbuf_keyval id, void *extra)
{
	struct keyval *keyval = extra;

	CHECK(keyval->orphan || (keyval->freed && !keyval->users && !keyval->due));
	CHECK_EQ(0, keyval->destroys++);
}

static void make(int place, int who)
{
	struct keyval *keyval = places[place] = &keyvals[nr_keyvals++];
	char name[] = { (char)('a' + place), 0 };

	keyval->on_dup = random_below(&state, 3);
	keyval->maker = who;
	keyval->id = MAKE_KEYVAL(clients[who], name, .on_delete = on_delete,
				 .flags = keyval->on_dup == COPY ? HBUF_KEYVAL_COPY : 0,
				 .on_copy = keyval->on_dup == ASK ? on_copy : NULL,
				 .on_destroy = on_destroy, .extra = keyval);
}

/* Call this before the operation, which may run the callback. */
static void expect_end(struct object *object, int place, int who)
{
	struct keyval *keyval = places[place];
	uint64_t value = object->values[place];

	if (!value)
		return;
	object->values[place] = 0;
	keyval->users--;
	if (keyval->orphan)
		return;
	due[value]++;
	keyval->due++;
	if (keyval->maker == who)
		own_due++;
	else
		events_due[keyval->maker]++;
}

static void step_end(struct object *object, bool by_death)
{
	for (int place = 0; place < PLACES; place++)
		expect_end(object, place, object->owner);
	if (!by_death)
		CHECK_EQ(0, end_object(clients[object->owner], view_for(object, object->owner),
				       object->handle));
	object->handle = 0;
}

static void step_set(struct object *object, int place, int who)
{
	struct keyval *keyval = places[place];

	if (!keyval->freed) {
		expect_end(object, place, who);
		object->values[place] = ++last_value;
		keyval->users++;
	}
	CHECK_EQ(keyval->freed ? -ENOKEY : 0, set_attr(clients[who], view_for(object, who),
						       object->handle, keyval->id, last_value));
}

static void step_delete(struct object *object, int place, int who)
{
	if (!object->values[place])
		return;
	expect_end(object, place, who);
	CHECK_EQ(0, delete_attr(clients[who], view_for(object, who), object->handle,
				places[place]->id));
}

static void step_dup(struct object *from, int who)
{
	struct object *to = &objects[(from - objects + 2) % OBJECTS];
	int expected = 0;

	if (to->handle)
		step_end(to, false);
	for (int place = 0; place < PLACES; place++)
		if (from->values[place] && places[place]->on_dup == ASK &&
		    (places[place]->orphan || places[place]->maker != who))
			expected = -EREMOTE;
	CHECK_EQ(expected,
		 dup_object(clients[who], view_for(from, who), from->handle, &to->handle));
	to->owner = who;
	for (int place = 0; !expected && place < PLACES; place++) {
		struct keyval *keyval = places[place];
		uint64_t value = from->values[place];

		if (value && (keyval->on_dup == COPY || (keyval->on_dup == ASK && value % 3))) {
			to->values[place] = value;
			keyval->users++;
		}
	}
}

static void step_dispatch(int who)
{
	own_due += events_due[who];
	CHECK(drain_events(clients[who]) >= events_due[who]);
	events_due[who] = 0;
	for (struct keyval *keyval = keyvals; keyval < &keyvals[nr_keyvals]; keyval++)
		if (keyval->maker == who && !keyval->orphan)
			CHECK_EQ(keyval->freed && !keyval->users, keyval->destroys);
}

static void step_free(int place, int who)
{
	struct keyval *keyval = places[place];
	int expected = keyval->orphan || keyval->maker == who ? 0 : -EREMOTE;

	if (keyval->freed && !keyval->users) {
		make(place, who);
		return;
	}
	expected = keyval->freed ? -ENOKEY : expected;
	keyval->freed |= !expected;
	CHECK_EQ(expected, hbuf_keyval_free(clients[who], keyval->id));
}

static void be_born(int who)
{
	clients[who] = dup_pool(root, 0);
	views[who] = open_table(clients[who], "t", 0, 0);
}

static void die(int who)
{
	step_dispatch(who);
	for (int i = 0; i < nr_keyvals; i++)
		keyvals[i].orphan |= keyvals[i].maker == who;
	for (int i = 0; i < OBJECTS; i++)
		if (objects[i].handle && objects[i].owner == who)
			step_end(&objects[i], true);
	hbuf_table_close(views[who]);
	hbuf_pool_close(clients[who]);
}

static void check_object(const struct object *object, int who)
{
	for (int place = 0; object->handle && place < PLACES; place++) {
		int64_t seen = get_attr(clients[who], view_for(object, who), object->handle,
					places[place]->id);

		if (object->values[place])
			CHECK_EQ(object->values[place], seen);
		else
			CHECK(seen == -ENODATA || (seen == -ENOKEY && places[place]->freed));
	}
}

static void step(void)
{
	struct object *object = &objects[random_below(&state, OBJECTS)];
	int who = random_below(&state, CLIENTS), place = random_below(&state, PLACES);
	int kind = random_below(&state, 200);

	if (!kind) {
		die(who);
		be_born(who);
	} else if (kind < 10) {
		step_free(place, who);
	} else if (kind < 16) {
		step_dispatch(who);
	} else if (!object->handle) {
		object->handle = new_object(clients[who], view_for(object, who));
		object->owner = who;
	} else if (kind < 40) {
		step_end(object, false);
	} else if (kind < 70) {
		step_dup(object, who);
	} else if (kind < 100) {
		step_delete(object, place, who);
	} else {
		step_set(object, place, who);
	}
	CHECK_EQ(0, own_due);
	check_object(&objects[random_below(&state, OBJECTS)], who);
}

BACKEND_FIXTURE(attrs);

TEST_F(attrs, match_the_model)
{
	root = OPEN_POOL(.size = MiB(4));
	state = random_seed();
	for (int who = 0; who < CLIENTS; who++)
		be_born(who);
	for (int place = 0; place < PLACES; place++)
		make(place, place % CLIENTS);
	for (int i = shortened(in_guest() ? MAX_STEPS / 10 : MAX_STEPS); i; i--)
		step();
	for (int who = 0; who < CLIENTS; who++)
		die(who);

	TH_LOG("%d keyvals, %d values", nr_keyvals, (int)last_value);
	for (int i = 0; i < nr_keyvals; i++)
		ASSERT_EQ(1, keyvals[i].destroys);
	for (uint64_t value = 0; value <= last_value; value++)
		ASSERT_EQ(0, due[value]);
}

TEST_HARNESS_MAIN
