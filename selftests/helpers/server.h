/* SPDX-License-Identifier: MIT */
#ifndef SELFTESTS_SERVER_H
#define SELFTESTS_SERVER_H

#include <stdbool.h>
#include <sys/types.h>

#include "backend/server/protocol.h"

/* Of the server that HBUF_SERVER names. */
pid_t server_pid(void);

/* Whether a thread of any process sleeps, other than for a reply that a server is working on. */
bool is_blocked(pid_t tid);

/* Adds to what woke a poller of @fd the hang-up or error that a server shows a moment later. */
int with_late_events(int fd, int events);

/* The protocol without the library. These two return a socket. */
int connect_to_server(void);
int open_call_socket(int connection);

/* Sends one packet, with @fd unless that is -1. Returns 0 or a negative errno. */
int send_packet(int socket, const void *bytes, size_t len, int fd);

/* Reads a whole reply, and returns its result. *@fd gets what came with it, or -1. */
int receive_reply(int socket, void *args, size_t len, int *fd);

/* Both of those for a request. Returns the descriptor if one came, or else the result. */
int server_request(int socket, uint32_t type, uint32_t cmd, void *args, size_t len, int fd);

#endif
