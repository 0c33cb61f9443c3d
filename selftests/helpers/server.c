// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "backend/backend.h"
#include "procs.h"
#include "server.h"

int with_late_events(int fd, int events)
{
	struct pollfd late = { .fd = fd };

	if (with_server())
		CHECK_EQ(1, poll(&late, 1, PATIENCE_MS));
	return events | late.revents;
}

int connect_to_server(void)
{
	const char *path = getenv("HBUF_SERVER");
	struct hbl_link link;

	CHECK(path);
	CHECK_EQ(0, hbl_server_open(&link, path));
	return link.fd;
}

int send_packet(int socket, const void *bytes, size_t len, int fd)
{
	struct hbp_packet packet = { .fd = fd };

	hbp_add(&packet, (void *)bytes, len);
	return hbp_send(socket, &packet);
}

int receive_reply(int socket, void *args, size_t len, int *fd)
{
	struct hbp_packet packet = {};
	struct hbp_reply reply;

	hbp_add(&packet, &reply, sizeof(reply));
	hbp_add(&packet, args, len);
	CHECK(hbp_receive(socket, &packet) >= (ssize_t)sizeof(reply));
	*fd = packet.fd;
	for (size_t at = HBP_OUTPUT_PIECE; at < reply.output_len; at += HBP_OUTPUT_PIECE)
		CHECK(recv(socket, NULL, 0, MSG_TRUNC) > 0);
	return reply.result;
}

int open_call_socket(int connection)
{
	int fd;

	CHECK_EQ(0, send_packet(connection, &(uint8_t){ HBP_VERSION }, 1, -1));
	CHECK_EQ(0, receive_reply(connection, NULL, 0, &fd));
	CHECK(fd >= 0);
	return fd;
}

int server_request(int socket, uint32_t type, uint32_t cmd, void *args, size_t len, int fd)
{
	struct hbp_request header = { type, cmd };
	struct hbp_packet packet = { .fd = fd };
	int result;

	hbp_add(&packet, &header, sizeof(header));
	hbp_add(&packet, args, len);
	CHECK_EQ(0, hbp_send(socket, &packet));
	result = receive_reply(socket, args, len, &fd);
	CHECK(fd < 0 || !result);
	return fd < 0 ? result : fd;
}

/* The server itself makes each call socket, whereas hbufctl made the one that listens. */
pid_t server_pid(void)
{
	int connection = connect_to_server(), socket = open_call_socket(connection);
	socklen_t len = sizeof(struct ucred);
	struct ucred peer;

	CHECK_EQ(0, getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &len));
	close(socket);
	close(connection);
	return peer.pid;
}

/* How many times a thread has gone to sleep; or -1 if it is awake, and -2 if it has gone. */
static long sleeps_of(pid_t tid)
{
	const char label[] = "\nvoluntary_ctxt_switches:";
	char text[8192];
	ssize_t len;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/status", tid);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	len = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
	if (fd >= 0)
		close(fd);
	if (len <= 0)
		return -2;
	text[len] = '\0';
	return strstr(text, "State:\tS") ? atol(strstr(text, label) + strlen(label)) : -1;
}

static bool server_is_idle(void)
{
	static _Atomic pid_t server;
	const struct dirent *entry;
	bool idle = true;
	char path[32];
	DIR *threads;

	if (!server)
		server = server_pid();
	snprintf(path, sizeof(path), "/proc/%d/task", server);
	threads = opendir(path);
	CHECK(threads);
	while (idle && (entry = readdir(threads)))
		idle = sleeps_of(atoi(entry->d_name)) != -1;
	closedir(threads);
	return idle;
}

bool is_blocked(pid_t tid)
{
	long sleeps = sleeps_of(tid);

	if (sleeps < 0 || !with_server())
		return sleeps >= 0;
	/* Twice, since one of its threads may hand work to another that we have passed. */
	for (int pass = 0; pass < 2; pass++)
		if (!server_is_idle())
			return false;
	return sleeps_of(tid) == sleeps;
}
