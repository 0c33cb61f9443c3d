// SPDX-License-Identifier: MIT
/* Packets with a descriptor, for both sides. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
};

int hbp_send(int socket, struct hbp_packet *packet)
{
	struct msghdr message = { .msg_iov = packet->parts, .msg_iovlen = packet->nr_parts };
	union control control = { .room = {} };

	if (packet->fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &packet->fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(sizeof(int));
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

static void keep_first_fd(struct hbp_packet *packet, struct cmsghdr *rights)
{
	for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, CMSG_DATA(rights) + at, sizeof(fd));
		if (packet->fd < 0)
			packet->fd = fd;
		else
			close(fd);
	}
}

ssize_t hbp_receive(int socket, struct hbp_packet *packet)
{
	union control control;
	struct msghdr message = {
		.msg_iov = packet->parts,
		.msg_iovlen = packet->nr_parts,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t len = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC);

	packet->fd = -1;
	if (len < 0)
		return -errno;
	if (message.msg_flags & MSG_CTRUNC)
		packet->fd = -EMFILE;
	for (struct cmsghdr *item = CMSG_FIRSTHDR(&message); item;
	     item = CMSG_NXTHDR(&message, item)) {
		if (item->cmsg_type == SCM_RIGHTS)
			keep_first_fd(packet, item);
		else if (item->cmsg_type == SCM_CREDENTIALS)
			memcpy(&packet->sender, CMSG_DATA(item), sizeof(packet->sender));
	}
	return len;
}
