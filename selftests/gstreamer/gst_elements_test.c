// SPDX-License-Identifier: MIT
/*
 * hbufsink and hbufsrc, each in libgstcheck's harness.
 *
 * Builds: gst gst-asan
 * Packages: gst
 * Heavy: it loads GStreamer
 * Not on arm64: the guest has no GStreamer
 */
#include <fcntl.h>
#include <gst/allocators/allocators.h>
#include <gst/check/gstharness.h>
#include <gst/video/video.h>
#include <linux/dma-buf.h>

#include "helpers/pipeline.h"
#include "kernel/dma/vgem.h"
#include "kselftest_harness.h"

#define GREY "video/x-raw, format=GRAY8, width=8, height=2, framerate=25/1"
#define PLANAR "video/x-raw, format=NV12, width=4, height=2, framerate=25/1"
#define PACKETS "audio/x-made-up, codec_data=(buffer)00ff, name=(string)\"a\\;\\ b\""
#define TICK (GST_SECOND / 25)

#ifdef __SANITIZE_ADDRESS__
#define PLUGIN "%s/asan/gstreamer/libgsthbuf.so"
#else
#define PLUGIN "%s/gstreamer/libgsthbuf.so"
#endif

FIXTURE(gst)
{
	struct hbuf_pool *pool;
	char key[64];
	GstHarness *sink, *src;
};

typedef FIXTURE_DATA(gst) fixture;

static GstHarness *harness(fixture *self, const char *factory)
{
	g_autoptr(GstElement)
		element = gst_object_ref_sink(gst_element_factory_make(factory, NULL));
	bool sends = !strcmp(factory, "hbufsink");

	g_object_set(element, "pool", self->key, "channel", "c", NULL);
	if (sends)
		g_object_set(element, "sync", FALSE, "async", FALSE, NULL);
	return gst_harness_new_with_element(element, sends ? "sink" : NULL, sends ? NULL : "src");
}

FIXTURE_SETUP(gst)
{
	g_autofree char *path = g_strdup_printf(PLUGIN, getenv("HBUF_BUILD") ?: "build");

	setenv("GST_REGISTRY_DISABLE", "yes", true);
	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	gst_init(NULL, NULL);
	gst_object_unref(gst_plugin_load_file(path, NULL));
	self->pool = NEW_POOL(.size = MiB(2));
	snprintf(self->key, sizeof(self->key), "/proc/self/fd/%d", hbuf_pool_key_fd(self->pool));
	self->src = harness(self, "hbufsrc");
	gst_harness_play(self->src);
	self->sink = harness(self, "hbufsink");
}

FIXTURE_TEARDOWN(gst)
{
	g_clear_pointer(&self->sink, gst_harness_teardown);
	g_clear_pointer(&self->src, gst_harness_teardown);
	if (__test_passed(_metadata))
		AWAIT(!pool_stats(self->pool).buffers && pool_stats(self->pool).clients == 1);
	hbuf_pool_close(self->pool);
}

static GstBuffer *filled(GstBuffer *buffer, uint64_t seed)
{
	GstMapInfo map;

	CHECK(gst_buffer_map(buffer, &map, GST_MAP_WRITE));
	fill_pattern(map.data, map.size, seed);
	gst_buffer_unmap(buffer, &map);
	buffer->pts = seed * TICK;
	buffer->duration = TICK;
	return buffer;
}

static GstBuffer *plain(size_t size, uint64_t seed)
{
	return filled(gst_buffer_new_allocate(NULL, size, NULL), seed);
}

static GstBuffer *pass(fixture *self, GstBuffer *buffer)
{
	CHECK_EQ(GST_FLOW_OK, gst_harness_push(self->sink, buffer));
	buffer = gst_harness_pull(self->src);
	CHECK(buffer);
	return buffer;
}

static void expect_pattern(GstBuffer *buffer, size_t size, uint64_t seed)
{
	GstMapInfo map;

	CHECK(gst_buffer_map(buffer, &map, GST_MAP_READ));
	CHECK_EQ(size, map.size);
	CHECK(has_pattern(map.data, size, seed));
	gst_buffer_unmap(buffer, &map);
	gst_buffer_unref(buffer);
}

static bool has_caps(GstHarness *src, const char *text)
{
	g_autoptr(GstCaps) seen = gst_pad_get_current_caps(src->sinkpad),
			   wanted = gst_caps_from_string(text);

	return gst_caps_is_equal(seen, wanted);
}

static guint64 copies(GstHarness *harness)
{
	guint64 count;

	g_object_get(harness->element, "copies", &count, NULL);
	return count;
}

static GstSegment current_segment(GstHarness *src)
{
	g_autoptr(GstEvent) event = gst_pad_get_sticky_event(src->sinkpad, GST_EVENT_SEGMENT, 0);
	GstSegment segment;

	gst_event_copy_segment(event, &segment);
	return segment;
}

static GstClockTime running_time(GstHarness *src, GstBuffer *buffer)
{
	GstSegment segment = current_segment(src);
	GstClockTime time = gst_segment_to_running_time(&segment, GST_FORMAT_TIME, buffer->pts);

	gst_buffer_unref(buffer);
	return time;
}

/* Of those that have come so far. */
static bool had_event(GstHarness *src, GstEventType type)
{
	bool found = false;

	for (GstEvent *event; !found && (event = gst_harness_try_pull_event(src));
	     gst_event_unref(event))
		found = GST_EVENT_TYPE(event) == type;
	return found;
}

static void push_segment(GstHarness *sink, GstClockTime start)
{
	GstSegment segment;

	gst_segment_init(&segment, GST_FORMAT_TIME);
	segment.start = segment.time = start;
	CHECK(gst_harness_push_event(sink, gst_event_new_segment(&segment)));
}

TEST_F(gst, caps_times_flags_and_the_end_carry_across)
{
	GstBuffer *buffer = plain(100, 3);

	gst_harness_set_src_caps_str(self->sink, PACKETS);
	push_segment(self->sink, 2 * TICK);
	buffer->dts = 2 * TICK;
	buffer->offset = 7;
	GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT);
	buffer = pass(self, buffer);
	EXPECT_TRUE(has_caps(self->src, PACKETS));
	EXPECT_TRUE(buffer->pts == 3 * TICK && buffer->dts == 2 * TICK && buffer->duration == TICK);
	EXPECT_TRUE(buffer->offset == 7 &&
		    GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DELTA_UNIT));
	EXPECT_EQ(2 * TICK, current_segment(self->src).time);
	EXPECT_EQ(TICK, running_time(self->src, gst_buffer_ref(buffer)));
	expect_pattern(buffer, 100, 3);

	gst_harness_set_src_caps_str(self->sink, GREY);
	buffer = pass(self, plain(16, 4));
	EXPECT_TRUE(has_caps(self->src, GREY));
	EXPECT_FALSE(GST_BUFFER_IS_DISCONT(buffer));
	expect_pattern(buffer, 16, 4);
	buffer = pass(self, gst_buffer_new());
	EXPECT_EQ(0, gst_buffer_get_size(buffer));
	gst_buffer_unref(buffer);
	EXPECT_EQ(2, copies(self->sink));

	EXPECT_FALSE(had_event(self->src, GST_EVENT_EOS));
	ASSERT_TRUE(gst_harness_push_event(self->sink, gst_event_new_eos()));
	AWAIT(had_event(self->src, GST_EVENT_EOS));
}

TEST_F(gst, the_offered_pool_is_not_copied_nor_reused_too_soon)
{
	GstBuffer *held[20];

	gst_harness_set_src_caps_str(self->sink, GREY);
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		held[i] = pass(self, filled(gst_harness_create_buffer(self->sink, 16), i));
	EXPECT_EQ(0, copies(self->sink) + copies(self->src));

	/* Nor does a receiver write where others read. */
	gst_buffer_unref(filled(gst_buffer_copy(held[0]), 99));
	EXPECT_FALSE(
		gst_memory_map(gst_buffer_peek_memory(held[0], 0), &(GstMapInfo){}, GST_MAP_WRITE));
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		expect_pattern(held[i], 16, i);
}

TEST_F(gst, parts_of_memory_pass_in_place_up_to_four)
{
	GstBuffer *whole;

	gst_harness_set_src_caps_str(self->sink, PACKETS);
	whole = filled(gst_harness_create_buffer(self->sink, 120), 1);
	for (int parts = 4; parts <= 5; parts++) {
		GstBuffer *buffer = gst_buffer_new();

		for (int i = 0; i < parts; i++)
			gst_buffer_append_memory(buffer,
						 gst_memory_share(gst_buffer_peek_memory(whole, 0),
								  i * 120 / parts, 120 / parts));
		expect_pattern(pass(self, buffer), 120, 1);
		EXPECT_EQ(parts == 5, copies(self->sink));
	}
	gst_buffer_unref(whole);
}

static GstBuffer *padded_picture(fixture *self)
{
	GstAllocator *offered;
	GstBuffer *buffer;

	/* The harness asks for an allocator only when it needs a buffer. */
	gst_buffer_unref(gst_harness_create_buffer(self->sink, 12));
	gst_harness_get_allocator(self->sink, &offered, NULL);
	buffer = gst_buffer_new_allocate(offered, 24, NULL);
	gst_buffer_fill(buffer, 0, "abcd..efgh......uvUV....", 24);
	gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_FORMAT_NV12, 4, 2, 2,
				       (gsize[4]){ 0, 16 }, (gint[4]){ 6, 8 });
	return buffer;
}

TEST_F(gst, strides_are_kept_for_an_element_that_follows_them)
{
	g_autoptr(GstBuffer) buffer = NULL;
	GstVideoMeta *meta;

	gst_harness_add_propose_allocation_meta(self->src, GST_VIDEO_META_API_TYPE, NULL);
	gst_harness_set_src_caps_str(self->sink, PLANAR);
	buffer = pass(self, padded_picture(self));
	meta = gst_buffer_get_video_meta(buffer);
	EXPECT_TRUE(meta->stride[0] == 6 && meta->stride[1] == 8 && meta->offset[1] == 16);
	EXPECT_EQ(0, gst_buffer_memcmp(buffer, 16, "uvUV", 4));
	EXPECT_EQ(0, copies(self->sink) + copies(self->src));
}

TEST_F(gst, and_removed_for_one_that_does_not)
{
	g_autoptr(GstBuffer) buffer = NULL;

	gst_harness_set_src_caps_str(self->sink, PLANAR);
	buffer = pass(self, padded_picture(self));
	EXPECT_EQ(0, gst_buffer_memcmp(buffer, 0, "abcdefghuvUV", 12));
	EXPECT_EQ(1, copies(self->src));
}

TEST_F(gst, a_flush_carries_across)
{
	gst_harness_set_src_caps_str(self->sink, GREY);
	EXPECT_EQ(0, running_time(self->src, pass(self, plain(16, 0))));
	EXPECT_FALSE(had_event(self->src, GST_EVENT_FLUSH_START));
	gst_harness_push_event(self->sink, gst_event_new_flush_start());
	gst_harness_push_event(self->sink, gst_event_new_flush_stop(TRUE));
	push_segment(self->sink, 50 * TICK);
	EXPECT_EQ(0, running_time(self->src, pass(self, plain(16, 50))));
	EXPECT_TRUE(had_event(self->src, GST_EVENT_FLUSH_START) &&
		    had_event(self->src, GST_EVENT_FLUSH_STOP));
	EXPECT_EQ(50 * TICK, current_segment(self->src).start);
}

static int push_one(void *sink)
{
	return gst_harness_push(sink, plain(16, 1));
}

TEST_F(gst, a_flush_ends_a_wait_for_a_slow_receiver)
{
	struct hbuf_chan *slow = subscribe(self->pool, "c", NULL, 0,
					   QUEUE(.flags = HBUF_QUEUE_BLOCK, .depth = 1));
	struct job job;

	gst_harness_set_src_caps_str(self->sink, GREY);
	ASSERT_EQ(GST_FLOW_OK, push_one(self->sink));
	job_start_blocked(&job, push_one, self->sink);
	gst_harness_push_event(self->sink, gst_event_new_flush_start());
	EXPECT_EQ(GST_FLOW_FLUSHING, job_finish(&job));
	EXPECT_EQ(1, channel_stats(slow).sent);
	hbuf_chan_close(slow);
}

TEST_F(gst, time_goes_on_across_a_sender_s_restart)
{
	GstBuffer *buffer;

	gst_harness_set_src_caps_str(self->sink, GREY);
	EXPECT_EQ(0, running_time(self->src, pass(self, plain(16, 1000))));
	EXPECT_EQ(TICK, running_time(self->src, pass(self, plain(16, 1001))));
	gst_harness_teardown(self->sink);

	gst_harness_set_time(self->src, GST_SECOND);
	self->sink = harness(self, "hbufsink");
	gst_harness_set_src_caps_str(self->sink, GREY);
	gst_harness_set_live(self->sink, FALSE);
	buffer = pass(self, plain(16, 0));
	EXPECT_TRUE(GST_BUFFER_IS_DISCONT(buffer));
	EXPECT_EQ(GST_SECOND, running_time(self->src, buffer));
	EXPECT_FALSE(had_event(self->src, GST_EVENT_EOS));
}

static bool is_live(GstHarness *src)
{
	g_autoptr(GstQuery) query = gst_query_new_latency();
	gboolean live;

	CHECK(gst_pad_peer_query(src->sinkpad, query));
	gst_query_parse_latency(query, &live, NULL, NULL);
	return live;
}

TEST_F(gst, a_live_source_is_live_on_the_other_side)
{
	EXPECT_FALSE(is_live(self->src));
	gst_harness_set_src_caps_str(self->sink, GREY);
	gst_buffer_unref(pass(self, plain(16, 0)));
	EXPECT_TRUE(is_live(self->src));
}

static struct hbuf_frame grey_frame(hbuf_handle pixels)
{
	return (struct hbuf_frame){ HBUF_FOURCC('R', '8', ' ', ' '),
				    8,
				    2,
				    1,
				    .planes[0] = { pixels, .size = 16, .stride = 8 },
				    .pts = TICK,
				    .duration = TICK };
}

static void send_frame(fixture *self, struct hbuf_frame frame)
{
	struct hbuf_chan *tx = open_chan(self->pool, "c", HBUF_SEND, NULL);
	struct hbuf_msg msg;

	CHECK_EQ(0, hbuf_frame_write(self->pool, &frame, 0, &msg, HBUF_NOWAIT));
	CHECK_EQ(0, hbuf_put(self->pool, frame.planes[0].handle));
	CHECK_EQ(0, hbuf_send(tx, msg.data, msg.len, 0, HBUF_NOWAIT));
	hbuf_chan_close(tx);
}

TEST_F(gst, c_programs_share_the_frames)
{
	struct hbuf_frame frame;
	struct hbuf_chan *rx;
	struct hbuf_msg msg;

	send_frame(self, grey_frame(publish_pattern(self->pool, 16, 5)));
	expect_pattern(gst_harness_pull(self->src), 16, 5);
	EXPECT_TRUE(has_caps(self->src, GREY));

	rx = subscribe(self->pool, "c", NULL, 0, NULL);
	gst_harness_set_src_caps_str(self->sink, PLANAR);
	gst_buffer_unref(pass(self, padded_picture(self)));
	msg = receive_msg(rx);
	ASSERT_EQ(0, hbuf_frame_read(self->pool, &msg, &frame));
	EXPECT_TRUE(frame.fourcc == HBUF_FOURCC('N', 'V', '1', '2') && frame.planes[0].stride == 6);
	EXPECT_EQ(0, memcmp(frame.planes[1].data, "uvUV", 4));
	EXPECT_EQ(0, hbuf_put(self->pool, msg.handle));
	hbuf_chan_close(rx);
}

/* Its caps claim a larger picture than its planes were checked for. */
TEST_F(gst, a_frame_that_belies_its_caps_is_an_error)
{
	struct hbuf_chan *rx = subscribe(self->pool, "c", NULL, 0, NULL);
	g_autoptr(GstBus) bus = gst_bus_new();
	g_autoptr(GstMessage) error = NULL;
	g_autofree char *user = NULL;
	struct hbuf_frame frame;
	struct hbuf_msg msg;

	gst_harness_set_src_caps_str(self->sink, GREY);
	gst_buffer_unref(pass(self, plain(16, 0)));
	msg = receive_msg(rx);
	hbuf_chan_close(rx);
	ASSERT_EQ(0, hbuf_frame_read(self->pool, &msg, &frame));
	frame.user = user = g_memdup2(frame.user, frame.user_len);
	((char *)memmem(user, frame.user_len, "(int)2", 6))[5] = '9';
	frame.planes[0].handle = publish_pattern(self->pool, 16, 1);
	ASSERT_EQ(0, hbuf_put(self->pool, msg.handle));

	gst_element_set_bus(self->src->element, bus);
	send_frame(self, frame);
	error = gst_bus_timed_pop_filtered(bus, PATIENCE_MS * GST_MSECOND, GST_MESSAGE_ERROR);
	gst_element_set_bus(self->src->element, NULL);
	EXPECT_NE(NULL, error);
	EXPECT_EQ(0, gst_harness_buffers_in_queue(self->src));
}

static int new_dmabuf(void)
{
	struct hbuf_pool *other = NEW_POOL(.size = MiB(2));
	int fd = export_buf(other, publish_pattern(other, KiB(64), 1), HBUF_EXPORT_WRITE);

	hbuf_pool_close(other);
	return fd;
}

TEST_F(gst, a_dma_buf_is_passed_on_and_kept_from_upstream_meanwhile)
{
	g_autoptr(GstAllocator) allocator = gst_dmabuf_allocator_new();
	g_autoptr(GstBuffer) sent = gst_buffer_new();
	GstBuffer *received;
	int fd, theirs;

	NEEDS_MODULE("dma-bufs");
	fd = new_dmabuf();
	gst_buffer_append_memory(sent, gst_dmabuf_allocator_alloc(allocator, fd, KiB(64)));
	gst_harness_set_src_caps_str(self->sink, PACKETS);
	received = pass(self, gst_buffer_ref(sent));
	theirs = gst_dmabuf_memory_get_fd(gst_buffer_peek_memory(received, 0));
	ASSERT_EQ(0, fcntl(fd, F_SETFL, O_NONBLOCK));
	EXPECT_TRUE(theirs != fd && fcntl(theirs, F_GETFL) & O_NONBLOCK);
	EXPECT_EQ(0, copies(self->sink));
	EXPECT_FALSE(gst_buffer_is_writable(sent));
	expect_pattern(received, KiB(64), 1);
	AWAIT(gst_buffer_is_writable(sent));
}

TEST_F(gst, a_frame_waits_for_its_fence)
{
	struct dma_buf_export_sync_file sync = { .flags = DMA_BUF_SYNC_READ };
	struct hbuf_frame frame;
	int gpu, dmabuf;
	uint32_t job;

	NEED_GUEST();
	gpu = open_gpu();
	dmabuf = new_dmabuf();
	job = start_job(gpu, dmabuf, WRITES);
	ASSERT_EQ(0, try_ioctl(dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &sync));
	frame = grey_frame(publish_pattern(self->pool, 16, 5));
	ASSERT_EQ(0, hbuf_import(self->pool, sync.fd, 0, &frame.fence));
	send_frame(self, frame);
	ASSERT_EQ(0, hbuf_put(self->pool, frame.fence));
	usleep(300000);
	EXPECT_EQ(0, gst_harness_buffers_received(self->src));
	finish_job(gpu, job);
	expect_pattern(gst_harness_pull(self->src), 16, 5);
}

TEST_HARNESS_MAIN
