#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The release's programs, with today's shared library, on the embedded back end.
#
# Builds: release

# shellcheck source=selftests/compat/checks.sh
. "$(dirname -- "$0")/checks.sh"

loads_today_s_library()
{
	ldd "$shared/selftests/pool_test" &>"$out" && says "libhbuf.so.1 => $build/lib/"
}

echo "TAP version 13"
check they_load_today_s_library loads_today_s_library
for name in "${API_SUITES[@]}"; do
	check "$name" suite_passes "$shared" "$name" -V kernel
done
finish
