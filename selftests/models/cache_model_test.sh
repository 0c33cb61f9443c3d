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
# shellcheck source=selftests/helpers/spin.sh
. "$here/../helpers/spin.sh"

model=$here/cache.pml

echo "TAP version 13"
check the_protocol_holds holds
check without_the_barrier_a_buffer_gets_two_owners breaks sole_owner NO_BARRIER NO_WAITERS
check without_the_barrier_a_waiter_misses_a_push breaks waiter_served NO_BARRIER NO_POPS
check a_waiter_cannot_trust_the_peek breaks waiter_served WAITER_TRUSTS_PEEK
check a_revoked_push_must_enter_the_kernel breaks waiter_served PUSH_IGNORES_FLAG
check a_revoked_pop_must_enter_the_kernel breaks waiter_served POP_IGNORES_FLAG
finish
