/* SPDX-License-Identifier: MIT */
/* The ends of the channel that a command line names. All of these exit on failure. */
#ifndef HBUFCTL_CHANNEL_H
#define HBUFCTL_CHANNEL_H

#include "hbufctl.h"

/* How long a wait lasts before a person at the terminal is told what it is for. */
#define NOTE_MS 1000

/* channel.c. @awaited completes "timed out waiting for". */
int check(const struct request *request, int ret, const char *awaited);
uint64_t sooner(uint64_t deadline, uint64_t ms);
int poll_timeout(const struct request *request);
void note_wait(const char *awaited, const char *name);
struct hbuf_chan_stats channel_stats(const struct request *request, struct hbuf_chan *chan);

/* sender.c */
struct sender {
	const struct request *request;
	struct hbuf_pool *pool;
	struct hbuf_chan *chan;
	bool created;
	bool noted;
};

void sender_open(struct sender *sender, const char *type, bool broadcast);
void sender_await_receiver(struct sender *sender);
void *sender_alloc(struct sender *sender, size_t size);
void sender_send(struct sender *sender, void *buf, size_t len, uint64_t tag);
void sender_close(struct sender *sender);

/* receiver.c */
struct receiver {
	const struct request *request;
	struct hbuf_pool *pool;
	struct hbuf_chan *chan;
	uint64_t dropped_before;
};

struct receiver receiver_open(const struct request *request, unsigned int pool_flags);
void receiver_close(struct receiver *receiver);

#endif
