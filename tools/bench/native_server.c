// SPDX-License-Identifier: MIT
/* A second process, and what a call to a server costs. */
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "iceoryx.h"
#include "native.h"

/* As long as a request with one operation. */
#define PACKET 88

struct order {
	void *(*job)(void *count);
	unsigned long count;
};

static int orders[2];
static pid_t partner;

static struct hbuf_pool *pool;
static hbuf_handle handle;
static int echo_socket;

void start_partner(void)
{
	struct order order;

	MUST_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, orders));
	partner = fork_child(SIGKILL);
	close(orders[!partner ? 0 : 1]);
	if (partner)
		return;
	while (read(orders[1], &order, sizeof(order)) > 0) {
		pthread_join(start_on_cpu(1, order.job, &order.count), NULL);
		MUST_SYS(write(orders[1], "", 1));
	}
	exit(0);
}

void run_in_two_processes(void *(*first)(void *count), void *(*second)(void *count),
			  unsigned long count)
{
	struct order order = { second, count };
	char done;

	MUST_SYS(write(orders[0], &order, sizeof(order)));
	if (first)
		pthread_join(start_on_cpu(0, first, &count), NULL);
	MUST(read(orders[0], &done, 1) == 1 ? 0 : -ECHILD);
}

void stop_partner(void)
{
	close(orders[0]);
	waitpid(partner, NULL, 0);
}

static void our_calls(unsigned long count)
{
	for (count /= 2; count; count--) {
		MUST(hbuf_get(pool, handle, NULL, NULL));
		MUST(hbuf_put(pool, handle));
	}
}

static void round_trips(unsigned long count)
{
	char packet[PACKET] = {};

	while (count--) {
		MUST_SYS(write(echo_socket, packet, sizeof(packet)));
		MUST_SYS(read(echo_socket, packet, sizeof(packet)));
	}
}

/* Neither the server nor the echo is bound to a CPU. */
void bench_server_call(void)
{
	char packet[PACKET];
	int ends[2];
	pid_t echo;

	if (!bench_chosen("server_call"))
		return;
	MUST_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	echo = fork_child(SIGKILL);
	close(ends[!echo ? 0 : 1]);
	if (!echo) {
		while (read(ends[1], packet, sizeof(packet)) > 0)
			MUST_SYS(write(ends[1], packet, sizeof(packet)));
		_exit(0);
	}
	echo_socket = ends[0];

	MUST(hbuf_pool_open(&pool, NULL, HBUF_CREATE, NULL));
	MUST(hbuf_publish(pool, our_alloc(pool, 64), 64, &handle));
	BENCH("server_call", our_calls, "unix_socket", round_trips, 1 << 12, .target = 1.5);
	hbuf_pool_close(pool);
	close(echo_socket);
	waitpid(echo, NULL, 0);
}
