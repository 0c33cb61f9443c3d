#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Spin finds no fault in the model of the caches' protocol, and finds the right
# one when a step is left out.
#
# Packages: model

here=$(realpath -- "$(dirname -- "$0")")
# shellcheck source=selftests/helpers/tap.sh
. "$here/../helpers/tap.sh"

# search [MACRO...] Spin gives its own command lines to a shell, so it gets no path.
search()
(
	cd "$work" && cp "$here/cache.pml" . && spin "${@/#/-D}" -a cache.pml &&
		"${CC:-cc}" -w -DSAFETY -o pan pan.c && ./pan -n -m100000
) &>"$out"

holds()
{
	search && says 'errors: 0' && ! says 'too small' && ! says 'not completed'
}

# breaks PROPERTY MACRO...
breaks()
{
	search "${@:2}" && says "assertion violated $1 "
}

echo "TAP version 13"
check the_protocol_holds holds
check without_the_barrier_a_buffer_gets_two_owners breaks sole_owner NO_BARRIER NO_WAITERS
check without_the_barrier_a_waiter_misses_a_push breaks waiter_served NO_BARRIER NO_POPS
check a_waiter_cannot_trust_the_peek breaks waiter_served WAITER_TRUSTS_PEEK
check a_revoked_push_must_enter_the_kernel breaks waiter_served PUSH_IGNORES_FLAG
check a_revoked_pop_must_enter_the_kernel breaks waiter_served POP_IGNORES_FLAG
finish
