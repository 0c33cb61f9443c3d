# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034 # used by the scripts that source this file
#
# The release whose binaries must keep working, and which of them are tried. The
# names are those of the release's own tree.

RELEASE=185eeb95c54384731a63890cfd41c340b041fcf5

SAMPLES=(allocation attributes tables producer consumer demo)

# These run on both back ends.
API_SUITES=(alloc alloc_reuse alloc_shortage alloc_text attrs attrs_close batch channels
	channels_fanout channels_readers channels_stream handles inspect pool tables)

MODULE_SUITES=(kernel/{abi,dma_export,files,open,poll,rights,syscalls,tables_procs,uring})

# Cases that assert a result which has since changed on purpose.
EXCLUDED=(
	# Both expect a small request to wait behind a large one that the asker's own
	# buffer is blocking, which was a deadlock.
	small_requests_do_not_overtake_a_large_one
	interrupted_waiter_lets_the_next_one_in
	# It counts on each export being a new dma-buf, whose fences were then lost.
	pins_do_not_overflow
	# It lists the ioctls that a reader may use, and fails by design when one is added.
	a_reader_has_only_the_commands_that_read
)
