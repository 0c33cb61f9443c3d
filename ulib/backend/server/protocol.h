/* SPDX-License-Identifier: MIT */
/*
 * The protocol (prefix hbp) between the library and the server. It carries the module's ABI
 * over SOCK_SEQPACKET sockets, and like that ABI it may grow but never change.
 *
 * A connection stands for one of the module's files: a client, or a hold. Its last close is
 * that file's. Its only request is the byte HBP_VERSION, to which the reply is a struct
 * hbp_reply with a new call socket. Those replies are all alike, so any number of threads
 * and processes can share a connection with no lock.
 *
 * A call socket carries one call at a time, and keeps nothing alive. A request is a struct
 * hbp_request and its arguments. The reply is a struct hbp_reply, the arguments as the call
 * left them, and the start of its output. The rest of the output follows in packets of its
 * own. A request that makes no sense gets -EPROTO, in a reply that has nothing else.
 *
 * Arguments are the ioctl's struct, except that:
 * - the operations of a batch follow its struct, and only the last may have an array;
 * - the output is that array, or an inspection's records;
 * - a deadline counts from now, since the two sides may have different clocks;
 * - descriptors go by SCM_RIGHTS, one at most in each direction.
 */
#ifndef HBP_PROTOCOL_H
#define HBP_PROTOCOL_H

#include <linux/hbuf.h>
#include <stddef.h>
#include <sys/socket.h>

#define HBP_VERSION 1

/* Operations in one request. The core takes its lock for 16 at a time, so this divides none. */
#define HBP_MAX_OPS 256
#define HBP_MAX_ARGS (sizeof(struct hbuf_ioc_batch) + HBP_MAX_OPS * sizeof(struct hbuf_op))
/* Bytes of output in one packet. */
#define HBP_OUTPUT_PIECE 32768

enum hbp_request_type {
	HBP_IOCTL = 1,
	/* Returns a memfd. Takes a struct hbuf_ioc_object: value is the offset for mmap(). */
	HBP_MAP,
	/* Ends the wait of the call under way, if any, with -EINTR. It has no reply. */
	HBP_SIGNAL,
	/* If the connection has been closed, returns once all that follows has been done. */
	HBP_SYNC,
};

#define HBP_MAPF_WRITE (1U << 0)

struct hbp_request {
	__u32 type;
	__u32 cmd; /* for HBP_IOCTL */
};

struct hbp_reply {
	__s32 result; /* 0 for a call that returns a descriptor */
	__u32 output_len;
};

/* The size of each item in the array whose address is in @op's value, or 0 if it has none. */
static inline size_t hbp_item_size(const struct hbuf_op *op)
{
	if (op->code == HBUF_OP_RECV)
		return sizeof(struct hbuf_message);
	return op->code == HBUF_OP_NOTICES ? sizeof(struct hbuf_notice) : 0;
}

/**
 * struct hbp_packet - what is sent or received in one go
 * @parts: its bytes
 * @nr_parts: how many of those are used
 * @fd: the descriptor that goes with it, or -1. Received, it is -EMFILE if there was no room.
 * @sender: received, if the socket has SO_PASSCRED
 */
struct hbp_packet {
	struct iovec parts[4];
	size_t nr_parts;
	int fd;
	struct ucred sender;
};

static inline void hbp_add(struct hbp_packet *packet, void *bytes, size_t len)
{
	packet->parts[packet->nr_parts++] = (struct iovec){ bytes, len };
}

/* Returns 0 or a negative errno, but never -EINTR. */
int hbp_send(int socket, struct hbp_packet *packet);
/* Returns the packet's whole length, even if it did not fit; 0 at the end; or a negative errno. */
ssize_t hbp_receive(int socket, struct hbp_packet *packet);

#endif
