#!/bin/bash
# SPDX-License-Identifier: MIT
#
# A test that leaks memory fails, though the harness ends it with _exit().
#
# Builds: build/asan/selftests/runner/harness_leaks

here=$(realpath -- "$(dirname -- "$0")")
# shellcheck source=selftests/helpers/tap.sh
. "$here/../helpers/tap.sh"

# run FIXTURE TEST
run()
{
	"${HBUF_BUILD:-$here/../../build}/asan/selftests/runner/harness_leaks" -r "$1.$2" &>"$out"
}

fails_for_a_leak()
{
	! run "$@" && says 'LeakSanitizer: detected memory leaks' && says "not ok 1 $1.$2"
}

passes()
{
	run "$@" && says "ok 1 $1.$2"
}

echo "TAP version 13"
check a_plain_test_that_leaks_fails fails_for_a_leak global leaks
check a_fixture_s_test_that_leaks_fails fails_for_a_leak fixture leaks
check what_the_teardown_frees_is_no_leak passes fixture frees_all
finish
