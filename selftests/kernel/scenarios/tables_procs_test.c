// SPDX-License-Identifier: MIT
/*
 * Tables, attributes and the text of handles, between processes.
 *
 * Server: too
 */
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "helpers/procs.h"
#include "helpers/tables.h"
#include "kselftest_harness.h"

#define TEXT_SIZE (PATH_MAX + 40)

static struct shared {
	atomic_bool ready, counting;
	hbuf_handle handle;
} * shared;

static int deletes, destroys;

FIXTURE(procs)
{
	struct hbuf_pool *pool;
	char scratch[PATH_MAX];
};

FIXTURE_SETUP(procs)
{
	shared = shared_memory(sizeof(*shared));
	self->pool = open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ .size = MiB(2) });
	enter_scratch(self->scratch);
}

FIXTURE_TEARDOWN(procs)
{
	if (__test_passed(_metadata)) {
		await_clients(self->pool, 1);
		check_empty(self->pool);
	}
	hbuf_pool_close(self->pool);
	remove_scratch(self->scratch);
}

static struct hbuf_pool *create_at(const char *path)
{
	const struct hbuf_pool_params params = { .size = MiB(1) };
	struct hbuf_pool *pool;

	CHECK_EQ(0, hbuf_pool_open(&pool, path, HBUF_CREATE, &params));
	return pool;
}

static void read_through_text(const char *text)
{
	struct hbuf_pool *pool;
	hbuf_handle handle;
	char bytes[100];

	CHECK_EQ(0, chdir("/"));
	CHECK_EQ(0, hbuf_handle_open(&pool, &handle, text, HBUF_RDONLY));
	CHECK_EQ(0, hbuf_read(pool, handle, 0, bytes, sizeof(bytes)));
	CHECK(has_pattern(bytes, sizeof(bytes), 1));
	CHECK_EQ(-EROFS, hbuf_write(pool, handle, 0, bytes, 1));
}

TEST_F(procs, another_process_opens_a_handles_text)
{
	static const char *const paths[] = { "key", "a b:c/ d: e ", "hbuf:1:2:%s" };
	static const char *const endings[] = { "", "\n", "\r\n" };

	ASSERT_EQ(0, mkdir("a b:c", 0700));
	for (int i = 0; i < ARRAY_SIZE(paths); i++) {
		struct hbuf_pool *pool = create_at(paths[i]);
		char text[TEXT_SIZE], line[TEXT_SIZE + 2];

		ASSERT_EQ(0, hbuf_handle_format(pool, publish_pattern(pool, 100, 1), text,
						sizeof(text)));
		for (int j = 0; j < ARRAY_SIZE(endings); j++) {
			snprintf(line, sizeof(line), "%s%s", text, endings[j]);
			EXPECT_EQ(0,
				  reap(IN_CHILD(hbuf_pool_close(pool), read_through_text(line))));
		}
		hbuf_pool_close(pool);
	}
}

TEST_F(procs, a_text_names_one_pool_only)
{
	static const char *const bad[] = { "",		"hbuf:",	"hbuf:1:2",
					   "hbuf:1:2:", "hbuf:1:2:key", "hbuf:x:2:/key",
					   "/key" };
	struct hbuf_pool *pool = create_at("key"), *opened = NULL;
	char text[TEXT_SIZE], other[TEXT_SIZE] = "";
	hbuf_handle handle = 0;

	ASSERT_EQ(0, hbuf_handle_format(pool, 1, text, sizeof(text)));
	EXPECT_EQ(-ERANGE, hbuf_handle_format(pool, 1, other, strlen(text)));
	EXPECT_EQ(0, hbuf_handle_format(pool, 1, other, strlen(text) + 1));
	for (int i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, hbuf_handle_open(&opened, &handle, bad[i], 0));
	EXPECT_EQ(-EINVAL, hbuf_handle_open(&opened, &handle, text, HBUF_CREATE));
	hbuf_pool_close(pool);
	EXPECT_EQ(-ENOENT, hbuf_handle_open(&opened, &handle, text, 0));
	pool = create_at("key");
	EXPECT_EQ(-ESTALE, hbuf_handle_open(&opened, &handle, text, 0));
	EXPECT_TRUE(!opened && !handle);

	ASSERT_EQ(0, unlink("key"));
	EXPECT_EQ(-EOPNOTSUPP, hbuf_handle_format(pool, 1, text, sizeof(text)));
	EXPECT_EQ(-EOPNOTSUPP, hbuf_handle_format(self->pool, 1, text, sizeof(text)));
	hbuf_pool_close(pool);
	pool = open_pool(HBUF_CREATE | HBUF_EMBEDDED, NULL);
	EXPECT_EQ(-EOPNOTSUPP, hbuf_handle_format(pool, 1, text, sizeof(text)));
	hbuf_pool_close(pool);
}

/* Runs a statement in a child, and kills it once it has set shared->ready. */
#define KILL_WHEN_READY(pool, ...)                                                            \
	do {                                                                                  \
		pid_t pid = IN_CHILD(__VA_ARGS__; shared->ready = true; wait_to_be_killed()); \
		AWAIT(shared->ready);                                                         \
		kill_and_reap(pid);                                                           \
		await_clients(pool, 1);                                                       \
	} while (0)

static void insert_for_ever(struct hbuf_pool *pool, struct hbuf_table *table)
{
	for (uint32_t i = 0;; i++) {
		hbuf_handle buffer = publish_pattern(pool, 64, i);

		CHECK_EQ(0, hbuf_table_set(table, i ? 1 + i % 500 : 0, buffer,
					   i ? 0 : HBUF_INSERT_PERSIST, NULL));
		CHECK_EQ(0, hbuf_put(pool, buffer));
		shared->ready = i > 600;
	}
}

TEST_F(procs, a_killed_inserter_leaves_only_what_persists)
{
	struct hbuf_table *table = open_table(self->pool, "t", HBUF_TABLE_BUFFERS, 0);
	void *data;

	KILL_WHEN_READY(self->pool, insert_for_ever(self->pool, table));
	EXPECT_EQ(1, table_stats(table).count);
	EXPECT_EQ(1, pool_stats(self->pool).buffers);
	ASSERT_EQ(0, hbuf_lookup(self->pool, value_at(table, 0), &data, NULL));
	EXPECT_TRUE(has_pattern(data, 64, 0));
	EXPECT_EQ(0, hbuf_table_remove_at(table, 0, NULL));
	hbuf_table_close(table);
}

static int count_delete(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			uint64_t value, void *extra)
{
	deletes += (int)value;
	return 0;
}

static void count_destroy(hbuf_keyval keyval, void *extra)
{
	destroys++;
}

static int copy_as_is(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
		      uint64_t value, uint64_t *copy, void *extra)
{
	*copy = value;
	return 1;
}

static hbuf_keyval counted(struct hbuf_pool *pool)
{
	return MAKE_KEYVAL(pool, "k", .on_copy = copy_as_is, .on_delete = count_delete,
			   .on_destroy = count_destroy);
}

static bool has_events(struct hbuf_pool *pool)
{
	struct pollfd fd = { .fd = hbuf_pool_fd(pool), .events = POLLIN };

	return poll(&fd, 1, 0) == 1;
}

static void hold_attributes(struct hbuf_pool *pool, struct hbuf_table *table, hbuf_keyval keyval)
{
	for (int i = 0; i < 500; i++) {
		struct hbuf_table *in = i & 1 ? table : NULL;

		CHECK_EQ(0, set_attr(pool, in, new_object(pool, in), keyval, 1));
	}
}

TEST_F(procs, a_killed_holders_attributes_reach_their_maker)
{
	struct hbuf_table *table = open_table(self->pool, "t", 0, 0);
	hbuf_keyval keyval = counted(self->pool);

	EXPECT_FALSE(has_events(self->pool));
	KILL_WHEN_READY(self->pool, hold_attributes(self->pool, table, keyval));
	EXPECT_EQ(0, hbuf_keyval_free(self->pool, keyval));
	EXPECT_TRUE(has_events(self->pool) && !deletes && !destroys);
	EXPECT_EQ(501, drain_events(self->pool));
	EXPECT_TRUE(!has_events(self->pool) && deletes == 500 && destroys == 1);
	hbuf_table_close(table);
}

static void make_and_leave_an_event(struct hbuf_pool *pool, hbuf_handle handle)
{
	hbuf_keyval keyval = counted(pool);

	CHECK_EQ(0, hbuf_attr_set(pool, handle, keyval, 10));
	CHECK_EQ(0, hbuf_attr_set(dup_pool(pool, 0), handle, keyval, 20));
	CHECK(has_events(pool));
}

TEST_F(procs, a_killed_makers_keyval_passes_to_the_next)
{
	struct hbuf_pool *pool = self->pool;
	hbuf_handle handle = new_object(pool, NULL), copy;
	hbuf_keyval keyval;

	KILL_WHEN_READY(pool, make_and_leave_an_event(pool, handle));
	ASSERT_EQ(0, hbuf_keyval_find(pool, "k", &keyval));
	EXPECT_EQ(20, get_attr(pool, NULL, handle, keyval));
	EXPECT_EQ(-EREMOTE, hbuf_dup(pool, handle, &copy));
	EXPECT_EQ(keyval, counted(pool));
	EXPECT_EQ(0, hbuf_attr_set(pool, handle, keyval, 1));
	EXPECT_EQ(0, hbuf_put(pool, handle));
	EXPECT_EQ(0, hbuf_keyval_free(pool, keyval));
	EXPECT_TRUE(!drain_events(pool) && deletes == 1 && destroys == 1);
}

TEST_F(procs, a_child_shares_tables_but_not_callbacks)
{
	struct hbuf_pool *pool = self->pool;
	struct hbuf_table *table = open_table(pool, "t", 0, 0), *own = open_table(NULL, "", 0, 0);
	hbuf_handle entry = insert_value(table, 1, 0), kept = insert_value(own, 2, 0), copy;
	hbuf_keyval keyval = counted(pool);

	ASSERT_EQ(0, set_attr(pool, table, entry, keyval, 1));
	EXPECT_EQ(0, reap(IN_CHILD({
			  CHECK_EQ(0, hbuf_table_remove(own, kept, NULL));
			  shared->handle = insert_value(table, 3, HBUF_INSERT_PERSIST);
			  insert_value(table, 4, 0);
			  CHECK_EQ(-EREMOTE, hbuf_table_dup(table, entry, 0, &copy));
			  CHECK_EQ(-EREMOTE, hbuf_keyval_free(pool, keyval));
			  CHECK_EQ(0, delete_attr(pool, table, entry, keyval));
			  hbuf_pool_close(pool);
			  CHECK(!deletes && !destroys);
		  })));
	await_clients(pool, 1);
	EXPECT_EQ(0, hbuf_table_lookup(own, kept, NULL));
	EXPECT_EQ(0, hbuf_table_lookup(table, shared->handle, NULL));
	EXPECT_EQ(2, table_stats(table).count);
	EXPECT_TRUE(drain_events(pool) == 1 && deletes == 1);
	hbuf_table_close(own);
	hbuf_table_close(table);
}

TEST_F(procs, a_child_has_its_own_copy_of_an_embedded_pools)
{
	struct hbuf_pool *pool = open_pool(HBUF_CREATE | HBUF_EMBEDDED, NULL);
	struct hbuf_table *table = open_table(pool, "t", 0, 0);
	hbuf_handle entry = insert_value(table, 1, 0);

	ASSERT_EQ(0, set_attr(pool, table, entry, counted(pool), 1));
	EXPECT_EQ(0, reap(IN_CHILD(CHECK(!hbuf_table_remove(table, entry, NULL) && deletes == 1))));
	EXPECT_TRUE(!hbuf_table_remove(table, entry, NULL) && deletes == 1);
	hbuf_table_close(table);
	hbuf_pool_close(pool);
}

static void look_up(struct hbuf_table *table, struct hbuf_table *own)
{
	hbuf_handle entry = insert_value(table, 5, 0);
	uint64_t value;

	CHECK_EQ(0, hbuf_table_remove(own, insert_value(own, 0, 0), NULL));
	shared->counting = true;
	for (int i = 0; i < 100000; i++) {
		CHECK(!hbuf_table_lookup(table, entry, &value) && value == 5);
		CHECK(!hbuf_table_resolve(table, entry, &value) && value_at(table, 0) == 5);
		CHECK_EQ(-ESTALE, hbuf_table_lookup(table, entry + 2, NULL));
		CHECK_EQ(-ENOENT, hbuf_table_at(table, i + 1, NULL, NULL));
		CHECK_EQ(0, hbuf_table_remove(table, insert_value(table, 2, HBUF_INSERT_DIRECT),
					      NULL));
		CHECK_EQ(0, hbuf_table_remove(own, insert_value(own, i, 0), NULL));
	}
	/* This one call shows that the count works. */
	insert_value(table, 6, 0);
	shared->counting = false;
}

TEST_F(procs, lookups_and_private_tables_make_no_system_call)
{
	struct hbuf_table *table = open_table(self->pool, "t", 0, 0);
	struct hbuf_table *own = open_table(NULL, "", 0, 0);
	int status, stops = 0;
	pid_t pid = IN_CHILD({
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
			_exit(KSFT_SKIP);
		raise(SIGSTOP);
		look_up(table, own);
	});

	hbuf_table_close(own);
	hbuf_table_close(table);
	ASSERT_EQ(pid, waitpid(pid, &status, 0));
	if (WIFEXITED(status))
		SKIP(return, "ptrace() is not allowed");
	while (WIFSTOPPED(status) && stops < 100) {
		ASSERT_EQ(0, ptrace(PTRACE_SYSCALL, pid, NULL, NULL));
		ASSERT_EQ(pid, waitpid(pid, &status, 0));
		ASSERT_TRUE(!WIFSTOPPED(status) || WSTOPSIG(status) == SIGTRAP);
		stops += shared->counting;
	}
	/* A call stops on its way in and on its way out. One to a server takes three. */
	EXPECT_EQ(with_server() ? 6 : 2, stops);
	EXPECT_EQ(0, status);
}

TEST_F(procs, a_text_is_one_whole_line_or_nothing)
{
	static const char *const broken[] = { "a\nb", "a\r" };
	struct hbuf_pool *pool = create_at("key");
	char text[TEXT_SIZE] = "untouched";

	EXPECT_EQ(-ERANGE, hbuf_handle_format(pool, 1, text, 42));
	hbuf_pool_close(pool);
	for (int i = 0; i < ARRAY_SIZE(broken); i++) {
		pool = create_at(broken[i]);
		EXPECT_EQ(-EOPNOTSUPP, hbuf_handle_format(pool, 1, text, sizeof(text)));
		hbuf_pool_close(pool);
	}
	EXPECT_STREQ("untouched", text);
}

TEST_HARNESS_MAIN
