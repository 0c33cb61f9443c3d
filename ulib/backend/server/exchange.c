// SPDX-License-Identifier: MIT
/* A call to the server, on a socket that no other thread is using. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "exchange.h"

static int transport_error(ssize_t error)
{
	if (!error || error == -EPIPE || error == -ECONNRESET)
		return -ESHUTDOWN;
	return error == -ENOTSOCK ? -EBADF : (int)error;
}

/* A handler with SA_RESTART does not count, just as it does not end a wait in the module. */
static ssize_t receive_despite_signals(int socket, struct hbp_packet *packet, bool *interrupted)
{
	ssize_t len;

	while ((len = hbp_receive(socket, packet)) == -EINTR)
		*interrupted = true;
	return len;
}

/* The result of a reply that has a descriptor if it succeeded. */
static int take_fd(const struct hbp_reply *reply, int fd)
{
	int moved;

	if (reply->result < 0)
		return reply->result;
	if (fd < 0)
		return fd == -EMFILE ? fd : -EPROTO;
	if (fd > STDERR_FILENO)
		return fd;
	/* The program has closed a standard stream, and may still print to it. */
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved < 0 ? -EMFILE : moved;
}

static int open_call_socket(int connection, struct hbl_call_socket *socket, bool *interrupted)
{
	struct hbp_packet request = { .fd = -1 }, answer = {};
	uint8_t version = HBP_VERSION;
	struct hbp_reply reply = {};
	struct stat identity;
	ssize_t len;
	int fd;

	hbp_add(&request, &version, sizeof(version));
	hbp_add(&answer, &reply, sizeof(reply));
	len = hbp_send(connection, &request);
	/* A server that refuses a connection says why before it hangs up. */
	if (!len || len == -EPIPE || len == -ECONNRESET)
		len = receive_despite_signals(connection, &answer, interrupted);
	if (len == -ECONNRESET)
		len = receive_despite_signals(connection, &answer, interrupted);
	if (len != sizeof(reply))
		return len > 0 ? -EPROTO : transport_error(len);
	fd = take_fd(&reply, answer.fd);
	if (fd < 0)
		return fd;
	socket->inode = fstat(fd, &identity) ? 0 : identity.st_ino;
	socket->fd = fd;
	return 0;
}

/* The program may have closed it, as closefrom() does, and have a file of its own there. */
static bool is_open(const struct hbl_call_socket *socket)
{
	struct stat now;

	return socket->fd && !fstat(socket->fd, &now) && S_ISSOCK(now.st_mode) &&
	       (uint32_t)now.st_ino == socket->inode;
}

static void close_call_socket(struct hbl_call_socket *socket)
{
	if (is_open(socket))
		close(socket->fd);
	socket->fd = 0;
}

/* No call is under way, or their threads went in a fork(). */
void hbl_close_call_sockets(struct hbl_link *link)
{
	HBL_NO_CANCEL;

	for (int i = 0; i < HBL_CALL_SOCKETS; i++) {
		close_call_socket(&link->sockets[i]);
		link->sockets[i].busy = false;
	}
}

static ssize_t await_reply(int socket, struct hbp_packet *answer, bool interrupted)
{
	struct hbp_request signal = { .type = HBP_SIGNAL };
	struct hbp_packet request = { .fd = -1 };
	ssize_t len = interrupted ? -EINTR : hbp_receive(socket, answer);

	if (len != -EINTR)
		return len;
	/* The call may have succeeded meanwhile, so only the server can say how it ends. */
	hbp_add(&request, &signal, sizeof(signal));
	hbp_send(socket, &request);
	return receive_despite_signals(socket, answer, &interrupted);
}

static int receive_output(int socket, const struct iovec *room, size_t len)
{
	for (size_t done = HBP_OUTPUT_PIECE; done < len; done += HBP_OUTPUT_PIECE) {
		struct hbp_packet piece = {};
		ssize_t got;

		if (len > room->iov_len)
			return -EPROTO;
		hbp_add(&piece, room->iov_base + done, MIN(len - done, HBP_OUTPUT_PIECE));
		got = receive_despite_signals(socket, &piece, &(bool){ false });
		if (got <= 0)
			return transport_error(got);
	}
	return 0;
}

/* Returns 0 once *@result has the server's answer. */
static int converse(int socket, const struct hbl_exchange *exchange, bool interrupted, int *result)
{
	struct hbp_packet packet = { .fd = exchange->key_fd ? *exchange->key_fd : -1 };
	struct hbp_request request = exchange->request;
	struct hbp_reply reply = {};
	ssize_t len;

	hbp_add(&packet, &request, sizeof(request));
	for (int i = 0; i < 2; i++)
		hbp_add(&packet, exchange->args[i].iov_base, exchange->args[i].iov_len);
	len = hbp_send(socket, &packet);
	if (len)
		return transport_error(len);

	packet.parts[0] = (struct iovec){ &reply, sizeof(reply) };
	hbp_add(&packet, exchange->output.iov_base, exchange->output.iov_len);
	len = await_reply(socket, &packet, interrupted);
	if (len < (ssize_t)sizeof(reply))
		return len > 0 ? -EPROTO : transport_error(len);
	*result = exchange->returns_fd ? take_fd(&reply, packet.fd) : reply.result;
	return receive_output(socket, &exchange->output, reply.output_len);
}

/* Until the server has closed its copy of a connection that it sent, it cannot see us close ours. */
static void await_sole_ownership(int socket)
{
	converse(socket, &(struct hbl_exchange){ .request.type = HBP_SYNC }, false, &(int){ 0 });
}

static struct hbl_call_socket *claim(struct hbl_link *link, struct hbl_call_socket *spare)
{
	for (int i = 0; i < HBL_CALL_SOCKETS; i++)
		if (!__atomic_exchange_n(&link->sockets[i].busy, true, __ATOMIC_ACQUIRE))
			return &link->sockets[i];
	return spare;
}

int hbl_exchange(struct hbl_link *link, const struct hbl_exchange *exchange)
{
	HBL_NO_CANCEL;
	struct hbl_call_socket once = {}, *socket = claim(link, &once);
	bool interrupted = false;
	int result = 0, ret = 0;

	if (!is_open(socket)) {
		socket->fd = 0;
		ret = open_call_socket(link->fd, socket, &interrupted);
	}
	ret = ret ?: converse(socket->fd, exchange, interrupted, &result);
	if (!ret && exchange->returns_fd && result >= 0)
		await_sole_ownership(socket->fd);
	if (ret || socket == &once)
		close_call_socket(socket);
	__atomic_store_n(&socket->busy, false, __ATOMIC_RELEASE);
	return ret ?: result;
}
