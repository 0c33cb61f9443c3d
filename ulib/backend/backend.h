/* SPDX-License-Identifier: MIT */
/* The back ends, which speak the same ABI. The library's own prefix is hbl. */
#ifndef HBL_BACKEND_H
#define HBL_BACKEND_H

#include <linux/hbuf.h>
#include <stdbool.h>
#include <stdint.h>

/* Calls to a server that can be under way at once without each making a socket of its own. */
#define HBL_CALL_SOCKETS 32

/* See server/protocol.h. Only the thread that has set @busy may touch the rest. */
struct hbl_call_socket {
	int fd; /* or 0 */
	uint32_t inode;
	bool busy;
};

/* The way to one client. */
struct hbl_link {
	const struct hbl_backend *backend;
	int fd;			   /* or -1 if embedded */
	struct hbk_client *client; /* if embedded */
	struct hbl_call_socket sockets[HBL_CALL_SOCKETS];
};

/**
 * struct hbl_backend - the last three may be NULL
 * @call: returns what the ioctl would, or a negative errno
 * @map: likewise for mmap()
 * @unmap: undoes that
 * @clone: makes another client
 * @close: finishes with a client whose descriptor, if it had one, has been closed
 * @forget: lets go of all but the descriptor
 * @check: returns an error if the back end has gone
 */
struct hbl_backend {
	int (*call)(struct hbl_link *link, unsigned int cmd, void *args);
	int (*map)(struct hbl_link *link, unsigned int kind, uint32_t id, uint64_t size,
		   bool writable, void **map);
	void (*unmap)(unsigned int kind, void *map, uint64_t size);
	int (*clone)(struct hbl_link *link, bool rdonly, struct hbl_link *copy);
	void (*close)(struct hbl_link *link);
	void (*forget)(struct hbl_link *link);
	int (*check)(struct hbl_link *link);
};

static inline int hbl_check_link(struct hbl_link *link)
{
	return link->backend->check ? link->backend->check(link) : 0;
}

extern const struct hbl_backend hbl_kernel_backend, hbl_server_backend, hbl_embedded_backend;

static inline void hbl_link_forget(struct hbl_link *link)
{
	if (link->backend && link->backend->forget)
		link->backend->forget(link);
}

/* file.c */
int hbl_map_file(int fd, uint64_t offset, unsigned int kind, uint64_t size, bool writable,
		 void **map);
void hbl_unmap_file(unsigned int kind, void *map, uint64_t size);
int hbl_clone_file(struct hbl_link *link, bool rdonly, struct hbl_link *copy);
int hbl_key_error(int error);

int hbl_kernel_open(struct hbl_link *link);
int hbl_server_open(struct hbl_link *link, const char *path);

int hbl_embedded_create(struct hbl_link *link, struct hbuf_pool_config *config);
/* Around fork(), once for each pool however many clients it has. */
void hbl_embedded_freeze(struct hbl_link *link);
void hbl_embedded_thaw(struct hbl_link *link, bool in_child);

/* The core's slots on their own, for a private table. The caller serialises. */
struct hbl_slots;

int hbl_slots_create(struct hbl_slots **slots, uint32_t max, const struct hbuf_table_map **map);
void hbl_slots_destroy(struct hbl_slots *slots);
int hbl_slots_insert(struct hbl_slots *slots, uint64_t value, uint64_t *handle);
int hbl_slots_remove(struct hbl_slots *slots, uint64_t handle, uint64_t *value);
int hbl_slots_run(struct hbl_slots *slots, struct hbuf_op *op);

#endif
