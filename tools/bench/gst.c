// SPDX-License-Identifier: MIT
/* Usage: gst DIRECTORY [instructions]. Frames of 1080p, from this process to gst-launch-1.0. */
#include <gst/check/gstharness.h>
#include <gst/video/video.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "bench.h"

#define CAPS "video/x-raw,format=I420,width=1920,height=1080,framerate=30/1"
#define FRAME_SIZE (1920 * 1080 * 3 / 2)
#define MAX_READERS 4
/* In flight on either link. shmsink hangs once a buffer pool has taken all of its 64 MiB. */
#define MAX_FRAMES 16

struct link {
	GstHarness *sink;
	GstBufferPool *pool;
	GPid readers[MAX_READERS];
	gint connected;
};

static struct link ours, peer;
static size_t written;

/* As a source would: the sink's own pool, or else one that recycles the memory that it offers. */
static GstBufferPool *negotiate_pool(GstHarness *sink)
{
	g_autoptr(GstCaps) caps = gst_caps_from_string(CAPS);
	g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
	g_autoptr(GstAllocator) allocator = NULL;
	GstBufferPool *pool = NULL;
	GstStructure *config;

	gst_harness_set_src_caps_str(sink, CAPS);
	MUST(gst_pad_peer_query(sink->srcpad, query) ? 0 : -EINVAL);
	gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
	if (gst_query_get_n_allocation_pools(query))
		gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
	pool = pool ?: gst_video_buffer_pool_new();
	config = gst_buffer_pool_get_config(pool);
	gst_buffer_pool_config_set_params(config, caps, FRAME_SIZE, 0, MAX_FRAMES);
	gst_buffer_pool_config_set_allocator(config, allocator, NULL);
	MUST(gst_buffer_pool_set_config(pool, config) && gst_buffer_pool_set_active(pool, TRUE) ?
		     0 :
		     -EINVAL);
	return pool;
}

static void start_link(struct link *link, GstElement *sink, char *source, char *address,
		       char *option, int readers)
{
	char *argv[] = { "gst-launch-1.0",
			 "-q",
			 source,
			 address,
			 option,
			 "!",
			 CAPS,
			 "!",
			 "fakesink",
			 "enable-last-sample=false",
			 NULL };

	g_object_set(sink, "sync", FALSE, "async", FALSE, "enable-last-sample", FALSE, NULL);
	link->sink = gst_harness_new_with_element(sink, "sink", NULL);
	link->pool = negotiate_pool(link->sink);
	for (int i = 0; i < readers; i++)
		MUST(g_spawn_async(NULL, argv, NULL,
				   G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
				   &link->readers[i], NULL) ?
			     0 :
			     -ENOENT);
}

static void stop_link(struct link *link)
{
	for (int i = 0; i < MAX_READERS && link->readers[i]; i++) {
		MUST(waitpid(link->readers[i], NULL, WNOHANG) ? -EPIPE : 0);
		kill(link->readers[i], SIGKILL);
		waitpid(link->readers[i], NULL, 0);
	}
	gst_buffer_pool_set_active(link->pool, FALSE);
	gst_object_unref(link->pool);
	gst_harness_teardown(link->sink);
	*link = (struct link){};
}

static void send_frames(struct link *link, unsigned long count)
{
	while (count--) {
		GstBuffer *buffer;
		GstMapInfo map;

		MUST(gst_buffer_pool_acquire_buffer(link->pool, &buffer, NULL));
		gst_buffer_map(buffer, &map, GST_MAP_WRITE);
		memset(map.data, (int)count, written);
		gst_buffer_unmap(buffer, &map);
		MUST(gst_harness_push(link->sink, buffer));
	}
}

static void through_hbuf(unsigned long count)
{
	send_frames(&ours, count);
}

static void through_shm(unsigned long count)
{
	send_frames(&peer, count);
}

static void note_connection(GstElement *sink, int id, void *unused)
{
	g_atomic_int_inc(&peer.connected);
}

static void measure(int readers, bool emulated)
{
	g_autofree char *bare = g_strdup_printf("gst_%d", readers),
			*filled = g_strdup_printf("gst_%d_filled", readers);
	g_autoptr(GstElement)
		hbuf = gst_object_ref_sink(gst_element_factory_make("hbufsink", NULL));
	g_autoptr(GstElement) shm = gst_object_ref_sink(gst_element_factory_make("shmsink", NULL));
	guint64 copies;

	g_object_set(hbuf, "pool", "key", "wait-for-receivers", readers, NULL);
	start_link(&ours, hbuf, "hbufsrc", "pool=key", "depth=" G_STRINGIFY(MAX_FRAMES), readers);
	g_object_set(shm, "socket-path", "socket", NULL);
	g_signal_connect(shm, "client-connected", G_CALLBACK(note_connection), NULL);
	start_link(&peer, shm, "shmsrc", "socket-path=socket", "is-live=false", readers);
	while (g_atomic_int_get(&peer.connected) < readers)
		g_usleep(10000);

	written = 64;
	BENCH(bare, through_hbuf, "shmsink", through_shm, emulated ? 200 : 500, .target = 1);
	/* An emulator counts each byte of a memset as an instruction. */
	written = FRAME_SIZE;
	if (!emulated)
		BENCH(filled, through_hbuf, "shmsink", through_shm, 200, .target = 1);
	g_object_get(hbuf, "copies", &copies, NULL);
	MUST(copies ? -EFAULT : 0);
	stop_link(&ours);
	stop_link(&peer);
}

int main(int argc, char **argv)
{
	if (!bench_wanted("gst"))
		return 0;
	MUST_SYS(chdir(argv[1]));
	gst_init(NULL, NULL);
	if (argc > 2) {
		bench_unit = "instructions";
		bench_turns = 5;
	} else if (getenv("HBUF_SERVER")) {
		bench_suffix = "_server";
	}
	measure(1, argc > 2);
	measure(MAX_READERS, argc > 2);
	return 0;
}
