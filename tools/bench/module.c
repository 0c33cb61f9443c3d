// SPDX-License-Identifier: MIT
/*
 * Usage: module [instructions | emulated]
 *
 * The argument says that this is a guest, and what its clock shows.
 */
#include <string.h>

#include "module.h"

void pair_open(struct pair *pair, size_t pool_size, unsigned int channel_flags)
{
	*pair = (struct pair){};
	MUST(hbuf_pool_open(&pair->pool, NULL, HBUF_CREATE,
			    &(struct hbuf_pool_params){ .size = pool_size }));
	MUST(hbuf_pool_dup(&pair->reader, pair->pool, HBUF_RDONLY));
	open_link(pair->pool, pair->reader, "bench", channel_flags, &pair->tx, &pair->rx);
}

void pair_close(struct pair *pair)
{
	hbuf_chan_close(pair->rx);
	hbuf_chan_close(pair->tx);
	hbuf_pool_close(pair->reader);
	hbuf_pool_close(pair->pool);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	bool counting = !strcmp(mode, "instructions"), emulated = !strcmp(mode, "emulated");

	if (!strcmp(mode, "hoard"))
		hoard_iceoryx_chunks();
	if (counting) {
		bench_unit = "instructions";
		bench_turns = 5;
	} else if (emulated) {
		bench_unit = "ns_emulated";
		bench_suffix = "_wall";
		bench_turns = 9;
	}

	bench_handoffs();
	bench_sleeping();
	bench_shared_tables();
	if (!emulated)
		bench_growth();
	if (!counting)
		bench_copies();
	bench_iceoryx(!counting);
	return 0;
}
