/* SPDX-License-Identifier: MIT */
/* An audit of a pool: every count is worked out afresh from the objects that it counts. */
#ifndef FUZZ_BOOKS_H
#define FUZZ_BOOKS_H

#include "core/command/command.h"
#include "core/command/pin.h"
#include "requests.h"

#define PINS 3

/* What the host of a pool has, which the pool keeps no list of. Unused places are NULL. */
struct parties {
	struct hbk_pool *pool;
	struct hbk_client *clients[CLIENTS]; /* live, or dead and held */
	struct hbk_hold *holds[CLIENTS];
	struct hbk_pin pins[PINS];
};

/*
 * Fails unless the books balance. Returns a digest of all that a refused request must
 * leave alone, which is not what caches hold or which segments have memory.
 */
u64 check_books(const struct parties *parties);

/* The limit on the bytes of records, or 0 for none. */
extern size_t record_limit;

#endif
