/* SPDX-License-Identifier: MIT */
/* The two back ends, which speak the same ABI. The library's own prefix is hbl. */
#ifndef HBL_BACKEND_H
#define HBL_BACKEND_H

#include <linux/hbuf.h>
#include <stdbool.h>
#include <stdint.h>

/* The way to one client. */
struct hbl_link {
	const struct hbl_backend *backend;
	int fd;			   /* or -1 if embedded */
	struct hbk_client *client; /* if embedded */
};

struct hbl_backend {
	/* Returns what the ioctl would, or a negative errno. */
	int (*call)(struct hbl_link *link, unsigned int cmd, void *args);
	int (*map)(struct hbl_link *link, unsigned int kind, uint32_t id, uint64_t size,
		   bool writable, void **map);
	void (*unmap)(unsigned int kind, void *map, uint64_t size);
	int (*clone)(struct hbl_link *link, bool rdonly, struct hbl_link *copy);
	void (*close)(struct hbl_link *link);
};

extern const struct hbl_backend hbl_kernel_backend, hbl_embedded_backend;

int hbl_kernel_open(struct hbl_link *link);
int hbl_key_error(int error);
int hbl_ioctl(int fd, unsigned int cmd, void *args);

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
