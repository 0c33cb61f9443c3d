// SPDX-License-Identifier: MIT
/* Random operations on a table, against an array. HBUF_SEED repeats a run. */
#include "kselftest_harness.h"
#include "helpers/procs.h"
#include "helpers/tables.h"

#define ENTRIES 600
#define CLIENTS 3
#define BUFFERS 40
#define NOBODY (-1)

/* @handle is 0 in a free entry. */
static struct entry {
	hbuf_handle handle, stale;
	uint64_t value;
	int owner;
} entries[ENTRIES];

static struct hbuf_pool *root, *clients[CLIENTS];
static struct hbuf_table *views[CLIENTS];
static uint32_t cyclic;
static uint64_t state;

/* In a table of buffers, those that the root still has a reference to. */
static hbuf_handle buffers[BUFFERS];

static uint32_t free_from(uint32_t index)
{
	while (index < ENTRIES && entries[index].handle)
		index++;
	return index;
}

static void vacate(struct entry *entry)
{
	entry->stale = entry->handle ?: entry->stale;
	entry->handle = 0;
}

static void fill(uint32_t index, hbuf_handle handle, uint64_t value, int who, unsigned int flags)
{
	struct entry *entry = &entries[index];

	vacate(entry);
	CHECK_EQ(index, hbuf_handle_index(handle));
	CHECK(handle && handle != entry->stale && !hbuf_key_is_direct(handle));
	entry->handle = handle;
	entry->value = value;
	entry->owner = flags & HBUF_INSERT_PERSIST ? NOBODY : who;
}

static uint64_t pick_value(void)
{
	hbuf_handle *buffer = &buffers[random_below(&state, BUFFERS)];

	if (!*buffer)
		return random_below(&state, 8) ? random_next(&state) : 0;
	if (!random_below(&state, 4)) {
		CHECK_EQ(0, hbuf_put(root, *buffer));
		*buffer = publish_pattern(root, 64, 0);
	}
	return *buffer;
}

/* Duplicates @source if it is in use. */
static void step_insert(int who, const struct entry *source)
{
	unsigned int flags = random_next(&state) & (HBUF_INSERT_PERSIST | HBUF_INSERT_CYCLIC);
	uint32_t index = flags & HBUF_INSERT_CYCLIC ? free_from(cyclic) : ENTRIES;
	bool dup = source && source->handle;
	uint64_t value = dup ? source->value : pick_value(), handle = 0;
	int ret = dup ? hbuf_table_dup(views[who], source->handle, flags, &handle) :
			hbuf_table_insert(views[who], value, flags, &handle);

	if (index == ENTRIES)
		index = free_from(0);
	CHECK_EQ(index == ENTRIES ? -ENOSPC : 0, ret);
	if (ret)
		return;
	fill(index, handle, value, who, flags);
	if (flags & HBUF_INSERT_CYCLIC)
		cyclic = index + 1;
}

static void step_set(int who, uint32_t index, bool replace)
{
	unsigned int flags = random_next(&state) & HBUF_INSERT_PERSIST;
	uint64_t value = pick_value(), handle = 0;
	int ret = (replace ? hbuf_table_set : hbuf_table_insert_at)(views[who], index, value, flags,
								    &handle);

	CHECK_EQ(!replace && entries[index].handle ? -EEXIST : 0, ret);
	if (!ret)
		fill(index, handle, value, who, flags);
}

static void step_remove(int who, uint32_t index, bool by_index)
{
	struct entry *entry = &entries[index];
	uint64_t value = 0, *out = random_below(&state, 2) ? &value : NULL;
	int ret = by_index ? hbuf_table_remove_at(views[who], index, out) :
			     hbuf_table_remove(views[who], entry->handle ?: entry->stale, out);

	CHECK_EQ(entry->handle ? 0 : by_index ? -ENOENT : -ESTALE, ret);
	if (!ret && out) {
		CHECK_EQ(entry->value, value);
		if (buffers[0])
			CHECK_EQ(0, hbuf_put(clients[who], value));
	}
	vacate(entry);
}

static void step_die(int who)
{
	hbuf_table_close(views[who]);
	hbuf_pool_close(clients[who]);
	for (int i = 0; i < ENTRIES; i++)
		if (entries[i].owner == who)
			vacate(&entries[i]);
	clients[who] = dup_pool(root, 0);
	views[who] = find_table(clients[who], "t");
}

static void check_entry(struct hbuf_table *table, uint32_t index)
{
	const struct entry *entry = &entries[index];
	uint64_t value = 0, handle = 0;

	CHECK_EQ(-ESTALE, hbuf_table_lookup(table, entry->stale, NULL));
	CHECK_EQ(entry->handle ? 0 : -ENOENT, hbuf_table_at(table, index, &value, &handle));
	CHECK_EQ(entry->handle, handle);
	if (!handle)
		return;
	CHECK_EQ(entry->value, value);
	CHECK_EQ(0, hbuf_table_lookup(table, handle, &value));
	CHECK_EQ(entry->value, value);
}

/* The pool has exactly the buffers that the root or an entry refers to. */
static void check_buffers(void)
{
	static hbuf_handle seen[1 << 12];
	int count = 0;

	memset(seen, 0, sizeof(seen));
	for (int i = -BUFFERS; i < ENTRIES; i++) {
		hbuf_handle buffer = i < 0 ? buffers[i + BUFFERS] : entries[i].value;

		if (i >= 0 && !entries[i].handle)
			continue;
		CHECK_EQ(0, hbuf_lookup(root, buffer, NULL, NULL));
		CHECK(hbuf_handle_index(buffer) < ARRAY_SIZE(seen));
		count += !seen[hbuf_handle_index(buffer)];
		seen[hbuf_handle_index(buffer)] = buffer;
	}
	CHECK_EQ(count, pool_stats(root).handles);
}

static void check_all(struct hbuf_table *table)
{
	uint32_t cursor = 0, count = 0;
	hbuf_handle handle;

	for (int i = 0; i < ENTRIES; i++) {
		check_entry(table, i);
		if (!entries[i].handle)
			continue;
		count++;
		CHECK_EQ(1, hbuf_table_next(table, &cursor, NULL, &handle));
		CHECK_EQ(entries[i].handle, handle);
	}
	CHECK_EQ(0, hbuf_table_next(table, &cursor, NULL, NULL));
	CHECK_EQ(count, table_stats(table).count);
	CHECK_EQ(free_from(0), table_stats(table).lowest_free);
	if (buffers[0])
		check_buffers();
}

static void run_model(struct hbuf_pool *pool, struct hbuf_table *table)
{
	const int steps = in_guest() ? 16000 : 200000;

	state = random_seed();
	root = pool;
	for (int i = 0; i < CLIENTS; i++) {
		clients[i] = pool ? dup_pool(pool, 0) : NULL;
		views[i] = pool ? find_table(clients[i], "t") : table;
	}
	for (int step = 0; step < steps; step++) {
		/* Phases that fill the table take turns with phases that empty it. */
		bool adds = random_below(&state, 10) < (step / 2000 % 2 ? 1 : 8);
		uint32_t index = random_below(&state, ENTRIES), kind = random_below(&state, 4);
		int who = random_below(&state, CLIENTS);

		if (pool && !random_below(&state, 700))
			step_die(who);
		else if (!adds)
			step_remove(who, index, kind & 1);
		else if (kind < 2)
			step_insert(who, kind ? &entries[index] : NULL);
		else
			step_set(who, index, kind & 1);
		check_entry(views[random_below(&state, CLIENTS)], index);
		if (!(step % 400))
			check_all(table);
	}
	check_all(table);
	for (int i = 0; pool && i < CLIENTS; i++) {
		hbuf_table_close(views[i]);
		hbuf_pool_close(clients[i]);
	}
}

TABLE_FIXTURE(values);

TEST_F(values, match_the_model)
{
	run_model(self->pool, OPEN_TABLE(ENTRIES));
}

BACKEND_FIXTURE(references);

TEST_F(references, match_the_model)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_table *table = open_table(pool, "t", HBUF_TABLE_BUFFERS, ENTRIES);

	for (int i = 0; i < BUFFERS; i++)
		buffers[i] = publish_pattern(pool, 64, 0);
	run_model(pool, table);
	for (int i = 0; i < BUFFERS; i++)
		EXPECT_EQ(0, hbuf_put(pool, buffers[i]));
	hbuf_table_close(table);
	EXPECT_EQ(0, hbuf_table_unlink(pool, "t"));
}

TEST_HARNESS_MAIN
