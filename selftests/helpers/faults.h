/* SPDX-License-Identifier: MIT */
/*
 * Fails each allocation and each user copy of a request in turn, in a fresh pool each time.
 * The request must then succeed; or give -ENOMEM or -EFAULT, change nothing, and succeed
 * when it is made again. One copy is exempt, as it cannot be undone: that of a batch's
 * results, after which the batch must say that it has run, and must have done all else.
 */
#ifndef SELFTESTS_FAULTS_H
#define SELFTESTS_FAULTS_H

#include "raw.h"

/* What differs between the core over the shim and the module. */
struct fault_host {
	int (*create)(struct hbuf_pool_config config);
	int (*clone)(int fd);
	void (*close)(int fd);
	void (*arm)(int nth);
	bool (*disarm)(void);	 /* returns whether the failure had come */
	long (*resources)(void); /* a count that is the same after a pool as before it */
	bool wanders;		 /* the same request may allocate more, or less, next time */
};

/* What a request works on. All of it is the first client's. */
struct fault_world {
	int fd, peer;
	int tx, rx, caller, call, cache, values, buffers, keyval;
	uint64_t private, handle, other, entry;
	int spare_fds[2]; /* what a preparation opens, to be closed afterwards */
};

struct fault_case {
	const char *name;
	int (*request)(struct fault_world *w);
	void (*prepare)(struct fault_world *w); /* or NULL */
	bool allocates;
	bool gives_fd;
};

/* The requests that every host has. The last has no name. */
extern const struct fault_case core_fault_cases[];

/* A preparation that adds handles, entries, attributes, two messages and a notice. */
void populate(struct fault_world *w);

void fail_each(const struct fault_host *host, const struct fault_case *test);

#endif
