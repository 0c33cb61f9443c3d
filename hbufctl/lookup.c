// SPDX-License-Identifier: MIT
/* What tables and JSON both work out from a report. */
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "hbufctl.h"

static int compare_id(const void *id, const void *channel)
{
	uint64_t a = *(const uint64_t *)id, b = ((const struct hbuf_chan_report *)channel)->id;

	return (a > b) - (a < b);
}

/* NULL if it has been removed. */
const struct hbuf_chan_report *find_channel(const struct hbuf_report *report, uint64_t id)
{
	if (!report->nr_channels)
		return NULL;
	return bsearch(&id, report->channels, report->nr_channels, sizeof(*report->channels),
		       compare_id);
}

/* The owner of an unnamed queue; NULL for any other kind. */
const struct hbuf_client_report *find_subscriber(const struct hbuf_report *report,
						 const struct hbuf_chan_report *channel,
						 const struct hbuf_queue_report *queue)
{
	for (size_t i = 0; queue->kind == HBUF_QUEUE_UNNAMED && i < report->nr_clients; i++) {
		const struct hbuf_client_report *client = &report->clients[i];

		for (size_t nr = 0; nr < client->nr_ends; nr++)
			if (client->ends[nr].channel == channel->id &&
			    client->ends[nr].queue == queue->id)
				return client;
	}
	return NULL;
}

const char *direction_name(const struct hbuf_end_report *end)
{
	return end->flags & HBUF_SEND ? "send" : end->flags & HBUF_CALL ? "call" : "recv";
}

/* As in the system's log, such as "camera[812]". It is the caller's to free. */
char *process_name(const struct hbuf_client_report *client)
{
	if (!client->pid)
		return format("%s[client %" PRIu64 "]", client->comm, client->id);
	return format("%s[%d]", client->comm, client->pid);
}

const char *queue_kind_name(uint32_t kind)
{
	static const char *const names[] = {
		[HBUF_QUEUE_SHARED] = "shared",
		[HBUF_QUEUE_UNNAMED] = "unnamed",
		[HBUF_QUEUE_NAMED] = "named",
		[HBUF_QUEUE_HISTORY] = "history",
	};

	return kind < ARRAY_SIZE(names) ? names[kind] : "other";
}

/* NULL if there is none. It lasts until the next call. */
const char *user_name(uint32_t uid)
{
	const struct passwd *user = getpwuid(uid);

	return user ? user->pw_name : NULL;
}

/* What a path such as /proc/PID/fd/N stands for, to be freed; or NULL if it is no link. */
char *link_target(const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));

	return len < 0 ? NULL : need(strndup(target, len));
}

uint64_t free_bytes(const struct hbuf_report *report)
{
	return report->committed - report->used - report->cached;
}
