// SPDX-License-Identifier: MIT
/* The description of a frame, and its checks. */
#include <string.h>

#include "helpers/pipeline.h"
#include "kselftest_harness.h"

#define NV12 HBUF_FOURCC('N', 'V', '1', '2')

/* The width and the height are odd, so chroma rounds up. The last rows have no padding. */
#define STRIDE 8
#define LUMA (2 * STRIDE + 5)
#define CHROMA (STRIDE + 6)
#define PIXELS (3 * STRIDE + CHROMA)

/* What nv12() is stored as. A later library must read these very bytes. */
/* clang-format off */
static const uint32_t version_1[45] = {
	0x52464248, 176 << 16 | 1, NV12, 5, 3, 2, 0, 0,
	11, 0, 12, 0, ~0U, ~0U, 13, 0,
	0, 77, 4, 0,
	1, STRIDE, 0, 0, LUMA, 0,
	1, STRIDE, 3 * STRIDE, 0, CHROMA, 0,
	[44] = 0x00636261,
};
/* clang-format on */

BACKEND_FIXTURE(frames);

static struct hbuf_frame nv12(hbuf_handle pixels)
{
	return (struct hbuf_frame){
		.fourcc = NV12,
		.width = 5,
		.height = 3,
		.nr_planes = 2,
		.planes = { { .handle = pixels, .size = LUMA, .stride = STRIDE },
			    { .handle = pixels, .offset = 3 * STRIDE, .stride = STRIDE } },
		.captured = 11,
		.pts = 12,
		.dts = HBUF_NO_TIME,
		.duration = 13,
		.user = "abc",
		.user_len = 4,
		.user_type = 77,
	};
}

static int try_write(struct hbuf_pool *pool, const struct hbuf_frame *frame)
{
	struct hbuf_msg msg;

	return hbuf_frame_write(pool, frame, 0, &msg, HBUF_NOWAIT) ?: hbuf_free(pool, msg.data);
}

/* The caller puts the message's handle. */
static struct hbuf_msg stored(struct hbuf_pool *pool, hbuf_handle pixels)
{
	struct hbuf_msg msg = { .data = alloc_buf(pool, sizeof(version_1)),
				.len = sizeof(version_1) };

	memcpy(msg.data, version_1, sizeof(version_1));
	CHECK_EQ(0, hbuf_attach(pool, msg.data, pixels, 0));
	CHECK_EQ(0, hbuf_publish(pool, msg.data, msg.len, &msg.handle));
	return msg;
}

TEST_F(frames, version_1_is_written_and_read)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	hbuf_handle pixels = publish_pattern(pool, PIXELS, 1);
	struct hbuf_frame frame = nv12(pixels), seen;
	struct hbuf_msg msg;
	void *data;

	ASSERT_EQ(0, hbuf_frame_write(pool, &frame, HBUF_MSG_LEND, &msg, HBUF_NOWAIT));
	ASSERT_EQ(sizeof(version_1), msg.len);
	EXPECT_EQ(0, memcmp(version_1, msg.data, msg.len));
	ASSERT_EQ(0, hbuf_publish(pool, msg.data, msg.len, &msg.handle));
	EXPECT_EQ(pixels, only_attachment(pool, msg.handle).handle);

	ASSERT_EQ(0, hbuf_frame_read(pool, &msg, &seen));
	ASSERT_EQ(0, hbuf_lookup(pool, pixels, &data, NULL));
	frame.planes[0].data = data;
	frame.planes[1].data = data + 3 * STRIDE;
	frame.planes[1].size = CHROMA;
	frame.user = msg.data + 176;
	EXPECT_EQ(0, memcmp(&frame, &seen, sizeof(frame)));
	EXPECT_EQ(0, hbuf_put(pool, msg.handle));
	EXPECT_EQ(pixels, returned_handle(pool));
	EXPECT_EQ(0, hbuf_put(pool, pixels));
}

TEST_F(frames, a_reader_refuses_what_does_not_fit)
{
	static const struct {
		int word;
		uint32_t value;
		const char *detail;
	} faults[] = {
		{ 0, 0, "not a frame" },
		{ 1, 176 << 16, "damaged" },
		{ 1, 172 << 16 | 1, "damaged" },
		{ 1, 184 << 16 | 1, "damaged" },
		{ 2, HBUF_FOURCC('Y', 'U', '1', '2'), "2 planes, but YU12 has 3" },
		{ 3, 0, "0 by 3 pixels" },
		{ 3, 9, "stride of 8 bytes, but a row takes 9" },
		{ 3, 6, "21 bytes, but its 3 rows take 22" },
		{ 4, ~0U, "Plane 0 has 21 bytes" },
		{ 5, 5, "the most is 4" },
		{ 5, 3, "lacks an attachment" },
		{ 16, 1, "fence is a buffer" },
		{ 16, 2, "lacks an attachment" },
		{ 18, 5, "damaged" },
		{ 26, 2, "lacks an attachment" },
		{ 28, 3 * STRIDE + 1, "from offset 25, but its buffer has 38" },
		{ 29, ~0U, "but its buffer has 38" },
		{ 30, CHROMA - 1, "Plane 1 has 13 bytes, but its 2 rows take 14" },
		{ 31, ~0U, "but its buffer has 38" },
	};
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	hbuf_handle pixels = publish_pattern(pool, PIXELS, 1);
	struct hbuf_msg msg = stored(pool, pixels);
	uint32_t *words = msg.data;
	struct hbuf_frame frame;

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		ASSERT_EQ(0, hbuf_frame_read(pool, &msg, &frame));
		words[faults[i].word] = faults[i].value;
		EXPECT_EQ(-EBADMSG, hbuf_frame_read(pool, &msg, &frame));
		EXPECT_NE(NULL, strstr(hbuf_error_detail(-EBADMSG), faults[i].detail))
		TH_LOG("fault %zu: %s", i, hbuf_error_detail(-EBADMSG));
		memcpy(words, version_1, sizeof(version_1));
	}
	for (struct hbuf_msg cut = msg; cut.len--;)
		ASSERT_EQ(-EBADMSG, hbuf_frame_read(pool, &cut, &frame));
	words[1]++;
	EXPECT_EQ(-EPROTONOSUPPORT, hbuf_frame_read(pool, &msg, &frame));
	EXPECT_EQ(0, hbuf_put(pool, msg.handle));
	EXPECT_EQ(0, hbuf_put(pool, pixels));
}

TEST_F(frames, so_does_a_writer)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	hbuf_handle pixels = publish_pattern(pool, PIXELS - 1, 1);
	struct hbuf_frame frame = nv12(pixels);

	EXPECT_EQ(-EBADMSG, try_write(pool, &frame));
	/* A tiled layout is not ours to know, but its bounds are. */
	frame.modifier = 1;
	EXPECT_EQ(0, try_write(pool, &frame));
	frame.planes[1].offset = PIXELS;
	EXPECT_EQ(-EBADMSG, try_write(pool, &frame));
	frame.planes[1].handle = 0;
	EXPECT_EQ(-ESTALE, try_write(pool, &frame));
	frame.nr_planes = 5;
	EXPECT_EQ(-EBADMSG, try_write(pool, &frame));

	EXPECT_EQ(0, try_write(pool, &(struct hbuf_frame){}));
	EXPECT_EQ(0, try_write(pool,
			       &(struct hbuf_frame){ .nr_planes = 1, .planes[0].handle = pixels }));
	EXPECT_EQ(-EINVAL, try_write(pool, &(struct hbuf_frame){ .user_len = 1 }));
	EXPECT_EQ(-EINVAL, try_write(pool, &(struct hbuf_frame){ .reserved[3] = 1 }));
	EXPECT_EQ(0, hbuf_put(pool, pixels));
}

TEST_F(frames, an_empty_buffer_is_a_fence_that_has_signalled)
{
	struct hbuf_pool *pool = OPEN_POOL(.size = MiB(1));
	struct hbuf_msg msg = { .data = alloc_buf(pool, sizeof(version_1)),
				.len = sizeof(version_1) };
	hbuf_handle parts[2] = { publish_pattern(pool, PIXELS, 1) };
	struct hbuf_frame frame;

	ASSERT_EQ(0, hbuf_publish(pool, alloc_buf(pool, 1), 0, &parts[1]));
	memcpy(msg.data, version_1, msg.len);
	((uint32_t *)msg.data)[16] = 2;
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(i, hbuf_attach(pool, msg.data, parts[i], 0));
		ASSERT_EQ(0, hbuf_put(pool, parts[i]));
	}
	ASSERT_EQ(0, hbuf_publish(pool, msg.data, msg.len, &msg.handle));
	ASSERT_EQ(0, hbuf_frame_read(pool, &msg, &frame));
	EXPECT_EQ(0, frame.fence);
	EXPECT_EQ(0, hbuf_put(pool, msg.handle));
}

TEST_HARNESS_MAIN
