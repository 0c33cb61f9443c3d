#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The harness that stands in for Linux's can fail a test in each way that Linux's can.

set -u
# shellcheck source=tools/common.sh
. "$(dirname -- "$0")/../../tools/common.sh"
# shellcheck source=selftests/runner/expect.sh
. "$TOP/selftests/runner/expect.sh"

program=$work/outcomes

echo "TAP version 13"
expect builds 0 '' "${CC:-cc}" -Wall -Werror -I"$TOP/selftests" -isystem "$TOP/selftests/fallback" \
	-o "$program" "$TOP/selftests/runner/harness_outcomes.c"
expect pass 0 $'torn down\nok 1 child.one.expects' "$program" -r child.one.expects
expect expect_goes_on 1 'went on' "$program" -r child.two.expects
expect assert_tears_down 1 $'torn down\nnot ok 1' "$program" -r child.one.asserts
expect time_out 1 $'timeout\nnot ok 1' "$program" -r child.one.hangs
expect parent_tears_down 1 $'torn down\nnot ok 1' "$program" -f parent
expect exit_status 1 'not ok 1 global.exits' "$program" -t exits
expect skip 0 'ok 1 global.skips # SKIP reason 1' "$program" -t skips
expect filters 1 'Totals: pass:1 fail:3 skip:1' "$program" -V two -T hangs
finish
