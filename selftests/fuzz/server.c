// SPDX-License-Identifier: MIT
/*
 * Usage: server SECONDS
 *
 * Random packets to the server that HBUF_SERVER names, from racing threads. Most are requests
 * as the other fuzzers make them; some are then damaged. Each round is a child that is killed
 * in mid-flight, after which its pool must be empty. The server's sanitizers find the rest.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "helpers/raw.h"
#include "helpers/server.h"
#include "requests.h"

#define THREADS 3
#define ROUND_CALLS 5000
#define KEPT_FDS 8

/* Connections have fixed numbers and are replaced by dup2(), so a call never hits a stranger. */
#define CONNECTION(nr) (200 + (nr))

struct packet {
	struct hbp_request header;
	union {
		struct hbuf_ioc_object object;
		struct hbuf_ioc_batch batch;
		uint8_t bytes[HBP_MAX_ARGS + 64];
	};
};

static struct totals {
	atomic_ulong calls, successes;
} * totals;

static struct lore lore;
static int key;
static __thread struct dice dice;
static __thread int sockets[CLIENTS], kept[KEPT_FDS];
static __thread char *mapping;
static __thread size_t mapped;

static void keep(int *place, int fd)
{
	if (*place > 0)
		close(*place);
	*place = fd;
}

static void damage(struct packet *packet, size_t *len, int *fd)
{
	size_t at = (roll(&dice, 256) * 4) % *len;

	switch (roll(&dice, 5)) {
	case 0:
		*len = ONE_OF(&dice, 1, at + 1, *len + 8, sizeof(*packet));
		break;
	case 1:
		((uint8_t *)packet)[at] ^= 1 << roll(&dice, 8);
		break;
	case 2:
		memcpy((uint8_t *)packet + at, &(uint64_t){ wild(&dice) }, sizeof(uint64_t));
		break;
	case 3:
		packet->header.cmd = _IO(HBUF_IOC_TYPE, roll(&dice, 0x48));
		break;
	default:
		*fd = ONE_OF(&dice, key, CONNECTION(0), kept[0]);
	}
}

/* Every request gets a reply, at the latest once it has been signalled. */
static int exchange(int nr, struct packet *packet, size_t len, int fd, void *output, int *got)
{
	struct pollfd reply_due = { .events = POLLIN };
	struct hbp_packet answer = {};
	struct hbp_reply reply;

	if (!sockets[nr])
		sockets[nr] = open_call_socket(CONNECTION(nr));
	if (one_in(&dice, 16))
		damage(packet, &len, &fd);
	if (packet->header.type == HBP_SIGNAL)
		packet->header.type = 0;
	CHECK_EQ(0, send_packet(sockets[nr], packet, len, fd));
	reply_due.fd = sockets[nr];
	if (one_in(&dice, 16) || !poll(&reply_due, 1, 1))
		CHECK_EQ(0, send_packet(sockets[nr], &(struct hbp_request){ .type = HBP_SIGNAL },
					sizeof(struct hbp_request), -1));

	hbp_add(&answer, &reply, sizeof(reply));
	hbp_add(&answer, packet->bytes, len > sizeof(reply) ? len - sizeof(reply) : 0);
	hbp_add(&answer, output, output ? MAX_RECORDS * sizeof(struct hbuf_message) : 0);
	CHECK(hbp_receive(sockets[nr], &answer) >= (ssize_t)sizeof(reply));
	for (size_t at = HBP_OUTPUT_PIECE; at < reply.output_len; at += HBP_OUTPUT_PIECE)
		CHECK(recv(sockets[nr], NULL, 0, MSG_TRUNC) > 0);
	if (got)
		*got = answer.fd;
	else if (answer.fd >= 0)
		close(answer.fd);

	totals->calls++;
	totals->successes += reply.result >= 0;
	if (reply.result == -EPROTO)
		return -EINVAL;
	check_result(reply.result);
	/* Another thread has replaced the client. */
	if (reply.result == -EBADF && one_in(&dice, 4))
		keep(&sockets[nr], 0);
	return reply.result;
}

static long call_client(int nr, unsigned int cmd, void *args)
{
	struct packet packet = { .header = { HBP_IOCTL, cmd } };
	const struct hbuf_ioc_batch *batch = args;
	size_t len = *(uint32_t *)args;
	struct hbuf_op *ops = NULL;
	void *array = NULL;
	int count = 0, ret;

	if (cmd == HBUF_IOC_BATCH) {
		len = sizeof(*batch);
		ops = (void *)(uintptr_t)batch->batch.ops;
		while (ops && count < batch->batch.count && count < MAX_OPS)
			if (hbp_item_size(&ops[count++]))
				break;
	}
	len = len > sizeof(((struct request *)NULL)->args) ? sizeof(uint32_t) : len;
	memcpy(packet.bytes, args, len);
	if (count) {
		packet.batch.batch.count = count;
		packet.batch.deadline = batch->deadline ? 1000000 : 0;
		memcpy(packet.bytes + len, ops, count * sizeof(*ops));
	}
	if (count && (void *)(uintptr_t)ops[count - 1].value == ops + MAX_OPS)
		array = ops + MAX_OPS;
	ret = exchange(nr, &packet, sizeof(packet.header) + len + count * sizeof(*ops), -1, array,
		       NULL);
	if (!count || ret <= 0)
		return ret;
	/* An operation that did not run comes back as it went, with any damage to its result. */
	count = ret < count ? ret : count;
	memcpy(ops, packet.bytes + len, count * sizeof(*ops));
	return count;
}

/* Returns the descriptor that came, or -1. */
static int ask_for_fd(int nr, uint32_t type, uint32_t cmd, uint32_t flags, uint64_t value)
{
	struct packet packet = { { type, cmd }, .object = { sizeof(packet.object), flags, value } };
	int fd;

	exchange(nr, &packet, sizeof(packet.header) + sizeof(packet.object), -1, NULL, &fd);
	return fd;
}

static void attach(int nr)
{
	struct packet packet = { .header = { HBP_IOCTL, HBUF_IOC_ATTACH } };
	struct hbuf_ioc_attach args = {
		.size = sizeof(args),
		.flags = one_in(&dice, 8) ? HBUF_ATTACH_RDONLY : 0,
	};

	memcpy(packet.bytes, &args, sizeof(args));
	exchange(nr, &packet, sizeof(packet.header) + sizeof(args), key, NULL, NULL);
}

static bool is_socket(int fd)
{
	struct stat file;

	return !fstat(fd, &file) && S_ISSOCK(file.st_mode);
}

static void replace_client(int nr)
{
	int fd = one_in(&dice, 2) ? ask_for_fd(roll(&dice, CLIENTS), HBP_IOCTL,
					       ONE_OF(&dice, HBUF_IOC_CLONE, HBUF_IOC_CLONE,
						      HBUF_IOC_CLONE, HBUF_IOC_HOLD),
					       0, 0) :
				    -1;

	if (!is_socket(fd))
		keep(&fd, connect_to_server());
	CHECK_EQ(CONNECTION(nr), dup2(fd, CONNECTION(nr)));
	close(fd);
	keep(&sockets[nr], 0);
	attach(nr);
}

static bool map_part(int nr, unsigned int kind, uint32_t id, size_t size, int prot)
{
	int fd = ask_for_fd(nr, HBP_MAP, 0, prot == READ_WRITE, HBUF_MMAP_OFFSET(kind, id));
	struct stat file;

	if (mapped)
		munmap(mapping, mapped);
	mapping = fd < 0 || fstat(fd, &file) || file.st_size < size ?
			  MAP_FAILED :
			  mmap(NULL, size, prot, MAP_SHARED, fd, 0);
	mapped = mapping == MAP_FAILED ? 0 : size;
	keep(&fd, 0);
	return mapped;
}

static uint32_t *lane_word(int nr, uint32_t end, bool sends, size_t offset)
{
	for (int party = !sends; party < (sends ? 1 : 3); party++)
		if (map_part(nr, HBUF_MMAP_LANE, HBUF_LANE_PART(party), offset + 4, READ_WRITE))
			return (uint32_t *)(mapping + offset);
	return NULL;
}

static const struct hbuf_lane_slot *lane_slot(int nr, uint32_t end, uint32_t slot)
{
	if (!map_part(nr, HBUF_MMAP_LANE, HBUF_LANE_CONTROL, KiB(4), PROT_READ))
		return NULL;
	return &((struct hbuf_lane_control *)mapping)->slots[slot];
}

static void send_request(int nr)
{
	struct request request = {};
	long ret;

	make_request(&dice, &lore, nr, 1, &request);
	ret = call_client(nr, request.cmd, &request.args);
	learn(&lore, nr, &request, ret);
	if (ret == -ENOTCONN)
		attach(nr);
}

/* A descriptor for polling is a pipe, which its client can read or write too. */
static void misuse_kept(int fd)
{
	char bytes[100] = "";

	if (fd > 0 && !is_socket(fd) && read(fd, bytes, sizeof(bytes)) < 0)
		(void)!write(fd, bytes, sizeof(bytes));
}

static void take_step(void)
{
	static const struct lane_host host = { call_client, lane_word, lane_slot };
	int nr = roll(&dice, CLIENTS), *slot = &kept[roll(&dice, KEPT_FDS)];
	struct client_lore *own = &lore.clients[nr];

	switch (roll(&dice, 128)) {
	case 0:
		replace_client(nr);
		break;
	case 1 ... 4:
		keep(slot, ask_for_fd(nr, HBP_IOCTL, HBUF_IOC_END_FD, 0, recall_end(&dice, own)));
		break;
	case 5:
		keep(slot, ask_for_fd(nr, HBP_IOCTL, ONE_OF(&dice, HBUF_IOC_WEAK_FD, HBUF_IOC_HOLD),
				      0, 0));
		break;
	case 6:
		misuse_kept(*slot);
		break;
	case 7 ... 9:
		if (map_part(nr, HBUF_MMAP_CACHE, recall(&dice, &own->caches), KiB(4), READ_WRITE))
			scribble(&dice, &lore,
				 &((struct hbuf_cache_map *)mapping)->stacks[roll(&dice, 2)]);
		break;
	case 10 ... 11:
		start_lane(&dice, &lore, &host, nr);
		break;
	case 12 ... 19:
		scribble_on_lane(&dice, &lore, &host, nr);
		break;
	case 20:
		start_call(&dice, &lore, &host, nr);
		break;
	case 21:
		send_nested(&dice, &lore, &host, nr);
		break;
	default:
		send_request(nr);
	}
}

static int run_thread(void *arg)
{
	uint64_t seed = *(uint64_t *)arg, rolls[128];

	for (;;) {
		for (size_t i = 0; i < sizeof(rolls) / sizeof(*rolls); i++)
			rolls[i] = random_next(&seed);
		dice = (struct dice){ (uint8_t *)rolls, sizeof(rolls) };
		take_step();
	}
	return 0;
}

static _Noreturn void run_child(uint64_t seed)
{
	uint64_t seeds[THREADS];
	struct job jobs[THREADS];

	signal(SIGPIPE, SIG_IGN);
	for (int nr = 0; nr < CLIENTS; nr++) {
		int fd = connect_to_server();

		CHECK_EQ(CONNECTION(nr), dup2(fd, CONNECTION(nr)));
		close(fd);
	}
	for (int i = 0; i < THREADS; i++) {
		seeds[i] = random_next(&seed);
		job_start(&jobs[i], run_thread, &seeds[i]);
	}
	wait_to_be_killed();
}

/* Damage can make any name. */
static void remove_names(struct hbuf_pool *pool)
{
	struct hbuf_report *report;

	CHECK_EQ(0, hbuf_pool_inspect(pool, &report));
	for (size_t i = 0; i < report->nr_channels; i++)
		CHECK_EQ(0, hbuf_chan_unlink(pool, report->channels[i].name, NULL));
	for (size_t i = 0; i < report->nr_tables; i++)
		CHECK_EQ(0, hbuf_table_unlink(pool, report->tables[i].name));
	hbuf_report_free(report);
}

static void run_round(uint64_t seed)
{
	const struct hbuf_pool_params params = { .size = MiB(2), .max_size = MiB(4) };
	struct hbuf_pool *witness = open_pool(HBUF_CREATE, &params);
	unsigned long goal = totals->calls + ROUND_CALLS;
	pid_t pid;

	key = MUST(dup(hbuf_pool_key_fd(witness)));
	pid = IN_CHILD(run_child(seed));
	while (totals->calls < goal) {
		unsigned long seen = totals->calls;

		AWAIT(totals->calls > seen || process_state(pid) == 'Z');
		if (process_state(pid) == 'Z')
			CHECK_EQ(0, reap(pid));
	}
	kill_and_reap(pid);
	await_clients(witness, 1);
	remove_names(witness);
	CHECK_EQ(0, pool_stats(witness).used);
	hbuf_pool_close(witness);
	close(key);
}

int main(int argc, char **argv)
{
	uint64_t seed = random_seed(), end;
	unsigned int rounds = 0;

	CHECK_EQ(2, argc);
	end = hbuf_after_ms(1000 * strtoull(argv[1], NULL, 10));
	totals = shared_memory(sizeof(*totals));
	do {
		run_round(random_next(&seed));
		rounds++;
	} while (hbuf_after_ms(0) < end);
	printf("server: %lu calls, of which %lu succeeded, in %u rounds\n", totals->calls,
	       totals->successes, rounds);
	return 0;
}
