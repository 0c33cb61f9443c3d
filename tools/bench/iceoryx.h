/* SPDX-License-Identifier: MIT */
/* iceoryx as a peer. It needs the checkout as its directory. */
#ifndef BENCH_ICEORYX_H
#define BENCH_ICEORYX_H

#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/subscriber.h>
#include <sys/types.h>

#include "bench.h"

/* The child gets @last_signal when this process ends, and keeps its output out of the results. */
pid_t fork_child(int last_signal);

/* Starts the daemon, which stops at exit, and joins it. */
void start_iceoryx(void);
void join_iceoryx(void);

iox_pub_t iceoryx_publisher(const char *topic);
iox_sub_t iceoryx_subscriber(const char *topic);

static inline bool loan(iox_pub_t publisher, void **chunk, size_t size)
{
	return iox_pub_loan_chunk(publisher, chunk, size) == AllocationResult_SUCCESS;
}

static inline bool take(iox_sub_t subscriber, const void **chunk)
{
	return iox_sub_take_chunk(subscriber, chunk) == ChunkReceiveResult_SUCCESS;
}

#endif
