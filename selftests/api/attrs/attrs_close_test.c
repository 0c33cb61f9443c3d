// SPDX-License-Identifier: MIT
/* A client that forks, or is closed, while one of its callbacks runs. */
#include "kselftest_harness.h"
#include "helpers/backends.h"

BACKEND_FIXTURE(attrs);

static int fork_on_delete(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			  uint64_t value, void *child)
{
	*(pid_t *)child = fork();
	return 0;
}

TEST_F(attrs, a_child_forked_by_a_callback_keeps_the_pool)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	hbuf_handle handle = publish_pattern(pool, 1, 0);
	hbuf_keyval keyval;
	pid_t child = -1;
	int status;
	struct hbuf_keyval_params params = { .on_delete = fork_on_delete, .extra = &child };

	ASSERT_EQ(0, hbuf_keyval_create(pool, "key", &params, &keyval));
	ASSERT_EQ(0, hbuf_attr_set(pool, handle, keyval, 1));
	ASSERT_EQ(0, hbuf_put(pool, handle));
	if (!child) {
		CHECK_EQ(0, hbuf_free(pool, alloc_buf(pool, KiB(100))));
		CHECK_EQ(0, hbuf_pool_close_mode(pool, HBUF_CLOSE_REFUSE));
		_exit(0);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

static int close_on_copy(struct hbuf_pool *pool, hbuf_keyval keyval, hbuf_handle handle,
			 uint64_t value, uint64_t *copy, void *destroyed)
{
	hbuf_pool_close(pool);
	CHECK(!*(bool *)destroyed);
	return 0;
}

static void note_destroy(hbuf_keyval keyval, void *destroyed)
{
	*(bool *)destroyed = true;
}

TEST_F(attrs, a_keyval_outlasts_its_running_copy_callback)
{
	struct hbuf_pool *client = dup_pool(OPEN_POOL(.size = MiB(1)), 0);
	hbuf_handle copy, handle = publish_pattern(client, 1, 0);
	bool destroyed = false;
	hbuf_keyval keyval;
	struct hbuf_keyval_params params = {
		.on_copy = close_on_copy,
		.on_destroy = note_destroy,
		.extra = &destroyed,
	};

	ASSERT_EQ(0, hbuf_keyval_create(client, "key", &params, &keyval));
	ASSERT_EQ(0, hbuf_attr_set(client, handle, keyval, 1));
	EXPECT_EQ(-EBADF, hbuf_dup(client, handle, &copy));
	EXPECT_TRUE(destroyed);
}

TEST_HARNESS_MAIN
