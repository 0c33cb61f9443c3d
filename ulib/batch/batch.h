/* SPDX-License-Identifier: MIT */
#ifndef HBL_BATCH_H
#define HBL_BATCH_H

#include "client/client.h"

/* What the library must do for one operation once it has run. */
struct hbl_op_outputs {
	void *out; /* the caller's main output, whose type depends on the operation */
	size_t *len;
	uint16_t mark; /* of the private buffer that it claimed, or 0 */
};

struct hbuf_batch {
	struct hbl_child child;
	struct hbuf_op *ops;
	struct hbl_op_outputs *outputs;
	unsigned int capacity;
	unsigned int count;
	uint32_t flags; /* HBUF_OPS_* */
	enum {
		HBL_FILLING,
		HBL_IN_RING,
		HBL_FINISHED
	} state;
	bool disconnected;
};

int hbl_batch_ready(struct hbuf_batch *batch);

#endif
