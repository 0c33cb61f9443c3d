// SPDX-License-Identifier: MIT
/*
 * Each connection and each call socket has a thread. It reads and writes with no lock held
 * and nothing kept alive, so a client that stops reading delays only itself.
 */
#include <linux/sockios.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "call.h"
#include "limit.h"
#include "process.h"
#include "socket.h"
#include "task.h"
#include "thread.h"

/**
 * struct call_socket - what its thread owns
 * @fd: our end
 * @wake_fd: for the thread's sleeps
 * @file: on which it has a kref
 * @call: the current one
 */
struct call_socket {
	int fd;
	int wake_fd;
	struct hbd_file *file;
	struct hbd_call call;
};

static int start_file(struct hbd_file *file);

/* Sends @packet, whose first part is @reply. If its descriptor cannot go, that is an error. */
static int send_reply(int socket, struct hbp_packet *packet, struct hbp_reply *reply)
{
	int ret = hbp_send(socket, packet);

	if (!ret || packet->fd < 0)
		return ret;
	packet->fd = -1;
	reply->result = -ENFILE;
	return hbp_send(socket, packet);
}

static int send_result(int socket, int result, int fd)
{
	struct hbp_reply reply = { .result = result };
	struct hbp_packet packet = { .fd = fd };

	hbp_add(&packet, &reply, sizeof(reply));
	return send_reply(socket, &packet, &reply);
}

/* Descriptors in flight count against our user, so no client may let them pile up. */
static bool has_unread_replies(int socket)
{
	int unread;

	return ioctl(socket, SIOCOUTQ, &unread) || unread > 1;
}

static int answer(int socket, struct hbd_call *call, int result)
{
	struct hbp_reply reply = { result, call->output_len };
	struct hbp_packet packet = { .fd = result < 0 ? -1 : call->reply_fd };
	int ret;

	if (result == -EPROTO || (packet.fd >= 0 && has_unread_replies(socket)))
		return send_result(socket, -EPROTO, -1);
	hbp_add(&packet, &reply, sizeof(reply));
	hbp_add(&packet, &call->args, call->args_len);
	hbp_add(&packet, call->output, min_t(size_t, call->output_len, HBP_OUTPUT_PIECE));
	ret = send_reply(socket, &packet, &reply);

	for (size_t at = HBP_OUTPUT_PIECE; !ret && at < call->output_len; at += HBP_OUTPUT_PIECE) {
		struct hbp_packet piece = { .fd = -1 };

		hbp_add(&piece, call->output + at,
			min_t(size_t, call->output_len - at, HBP_OUTPUT_PIECE));
		ret = hbp_send(socket, &piece);
	}
	return ret;
}

static int run_and_answer(struct call_socket *socket, size_t len)
{
	struct hbd_call *call = &socket->call;
	int result;

	if (len < sizeof(call->request) || len > sizeof(call->request) + sizeof(call->args))
		return send_result(socket->fd, -EPROTO, -1);
	if (call->request.type == HBP_SIGNAL)
		return 0;
	call->args_len = len - sizeof(call->request);
	result = hbd_call_run(socket->file, call);
	if (call->new_file)
		result = start_file(call->new_file) ?: result;
	return answer(socket->fd, call, result);
}

/* Returns false once the client has closed the socket. */
static bool serve_call(struct call_socket *socket)
{
	struct hbd_call *call = &socket->call;
	struct hbp_packet packet = {};
	ssize_t len;
	bool open;

	hbp_add(&packet, &call->request, sizeof(call->request));
	hbp_add(&packet, &call->args, sizeof(call->args));
	len = hbp_receive(socket->fd, &packet);

	hbd_caller = packet.sender;
	call->key_fd = packet.fd;
	call->output = NULL;
	call->output_room = 0;
	call->output_len = 0;
	call->reply_fd = -1;
	call->new_file = NULL;
	open = len > 0 ? !run_and_answer(socket, len) : len == -EINTR;
	hbd_call_finish(call);
	return open;
}

static void close_call_socket(struct call_socket *socket)
{
	close(socket->fd);
	if (socket->wake_fd >= 0)
		close(socket->wake_fd);
	hbd_file_put(socket->file);
	kfree(socket);
}

static void serve_calls(void *arg)
{
	struct call_socket *socket = arg;

	hbd_task_init(socket->fd, socket->wake_fd);
	while (serve_call(socket))
		;
	close_call_socket(socket);
}

/* Returns the client's end, or an error. */
static int open_call_socket(struct hbd_file *file)
{
	struct call_socket *socket = kzalloc(sizeof(*socket), HBK_GFP);
	int ends[2], ret, on = 1;

	if (!socket)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		kfree(socket);
		return -ENFILE;
	}
	setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
	kref_get(&file->kref);
	socket->file = file;
	socket->fd = ends[0];
	socket->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ret = socket->wake_fd < 0 ? hbd_shortage() : hbd_thread_start(serve_calls, socket);
	if (!ret)
		return ends[1];
	close_call_socket(socket);
	close(ends[1]);
	return ret;
}

static void end_file(struct hbd_file *file)
{
	hbd_file_close(file);
	hbd_file_put(file);
}

static void serve_connection(void *arg)
{
	struct hbd_file *file = arg;
	int ret = 0, least = 1;

	/* See has_unread_replies(). Here there can be a few, for as many threads. */
	setsockopt(file->connection, SOL_SOCKET, SO_SNDBUF, &least, sizeof(least));
	while (!ret) {
		u8 version;
		ssize_t len = TEMP_FAILURE_RETRY(recv(file->connection, &version, 1, MSG_TRUNC));
		int fd;

		if (len <= 0)
			break;
		fd = len == 1 && version == HBP_VERSION ? open_call_socket(file) : -EPROTO;
		ret = send_result(file->connection, min(fd, 0), fd);
		if (fd >= 0)
			close(fd);
	}
	end_file(file);
}

/* Takes over the caller's kref, even on failure. */
static int start_file(struct hbd_file *file)
{
	int ret = hbd_thread_start(serve_connection, file);

	if (ret) {
		send_result(file->connection, ret, -1);
		end_file(file);
	}
	return ret;
}

void hbd_refuse(int connection, int error)
{
	send_result(connection, error, -1);
	close(connection);
}

void hbd_serve(int connection)
{
	struct hbd_file *file = hbd_file_create(connection);

	if (file)
		start_file(file);
	else
		hbd_refuse(connection, -ENOMEM);
}
