// SPDX-License-Identifier: MIT
/* replay: sends a recording's messages, each as long after the first as it came. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "../channel.h"
#include "mcap.h"

#define NS_PER_SECOND 1000000000

/**
 * struct player - a replay
 * @out: where it goes
 * @file: where it comes from
 * @tag: of the next message
 * @counts: how many attachments each of its attachments has; or NULL
 * @nr_read: how many of those have been read
 * @loose: those that nothing has been found to keep yet; we have a reference to each
 * @nr_loose: how many
 * @started: when the first message was sent, or 0
 * @first: when it had been recorded
 */
struct player {
	struct sender out;
	struct mcap_reader *file;
	uint64_t tag;
	json_t *counts;
	size_t nr_read;
	hbuf_handle loose[HBUF_ATTACHMENTS_MAX];
	size_t nr_loose;
	uint64_t started, first;
};

static void read_info(struct player *player, const struct mcap_message *message)
{
	json_t *info = json_loadb(message->data, message->len, 0, NULL);
	const char *tag;

	if (player->counts || !info ||
	    json_unpack(info, "{ss sO}", "tag", &tag, "attachments", &player->counts) ||
	    json_array_size(player->counts) > HBUF_ATTACHMENTS_MAX)
		mcap_damaged(player->file, "has a wrong list of attachments");
	player->tag = strtoull(tag, NULL, 10);
	json_decref(info);
}

/* A private buffer with the data of @message, which keeps the last @count loose attachments. */
static void *make_buffer(struct player *player, const struct mcap_message *message, size_t count)
{
	struct sender *out = &player->out;
	struct hbuf_pool_params params;
	void *buf;

	hbuf_pool_get_params(out->pool, &params);
	if (message->len > params.segment_size)
		fail("%s: a buffer of %zu bytes does not fit this pool, whose largest has %" PRIu64
		     ". Create the pool with a larger --size.",
		     out->request->args[2], message->len, params.segment_size);
	if (count > player->nr_loose)
		mcap_damaged(player->file, "lacks an attachment");
	buf = memcpy(sender_alloc(out, message->len ?: 1), message->data, message->len);
	player->nr_loose -= count;
	for (size_t i = player->nr_loose; i < player->nr_loose + count; i++) {
		check(out->request, hbuf_attach(out->pool, buf, player->loose[i], 0), "the pool");
		hbuf_put(out->pool, player->loose[i]);
	}
	return buf;
}

static void read_attachment(struct player *player, const struct mcap_message *message)
{
	json_t *count = json_array_get(player->counts, player->nr_read++);
	void *buf;

	if (!json_is_integer(count))
		mcap_damaged(player->file, "has an attachment that is not listed");
	buf = make_buffer(player, message, json_integer_value(count));
	check(player->out.request,
	      hbuf_publish(player->out.pool, buf, message->len, &player->loose[player->nr_loose++]),
	      "the pool");
}

/* Stops early if the channel fails, so that the send can say why. */
static void await_turn(struct player *player, uint64_t recorded)
{
	struct pollfd failure = { .fd = hbuf_chan_fd(player->out.chan) };
	uint64_t now = hbuf_after_ms(0), due;

	if (!player->started) {
		player->started = now;
		player->first = recorded;
	}
	due = MAX(recorded, player->first) - player->first;
	if (due <= now - player->started)
		return;
	due -= now - player->started;
	ppoll(&failure, 1, &(struct timespec){ due / NS_PER_SECOND, due % NS_PER_SECOND }, NULL);
}

static void send_message(struct player *player, const struct mcap_message *message)
{
	void *buf;

	if (player->nr_read != json_array_size(player->counts))
		mcap_damaged(player->file, "lacks an attachment");
	buf = make_buffer(player, message, player->nr_loose);
	await_turn(player, message->time);
	sender_send(&player->out, buf, message->len, player->tag);

	json_decref(player->counts);
	player->counts = NULL;
	player->nr_read = 0;
	player->tag = 0;
}

int run_replay(const struct request *request)
{
	struct player player = { .out.request = request, .file = mcap_open(request->args[2]) };
	const struct stream_info *info = mcap_stream_info(player.file);
	struct mcap_message message;
	bool more = mcap_next(player.file, &message);

	player.out.pool = open_or_create(request, &player.out.created);
	sender_open(&player.out, *info->type ? info->type : NULL,
		    request->broadcast || info->broadcast);
	sender_await_receiver(&player.out);
	for (; more; more = mcap_next(player.file, &message)) {
		if (message.topic == TOPIC_INFO)
			read_info(&player, &message);
		else if (message.topic == TOPIC_ATTACHMENTS)
			read_attachment(&player, &message);
		else
			send_message(&player, &message);
	}
	json_decref(player.counts);
	mcap_close(player.file);
	sender_close(&player.out);
	return EXIT_SUCCESS;
}
