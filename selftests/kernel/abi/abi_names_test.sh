#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Every name in the two public headers is pinned by a test or by the version script.
#
# Heavy: it starts many programs, and none of them uses the module

cd "$(dirname -- "$0")/../../.." || exit
library=${HBUF_BUILD:-build}/lib/libhbuf.so.1
headers=(ulib/include/hbuf.h ulib/include/hbuf/*.h)
count=0 failed=0

# same NAME WANTED FOUND compares two lists of words, in any order.
same()
{
	local difference

	count=$((count + 1))
	if difference=$(diff <(sort -u <<<"$2") <(sort -u <<<"$3")) && [[ $2 ]]; then
		echo "ok $count $1"
	else
		echo "# '<' is missing, and '>' is surplus"
		echo "# ${difference//$'\n'/$'\n'# }"
		echo "not ok $count $1"
		failed=1
	fi
}

constants_and_structs()
{
	# HBUF_HOT is an attribute, with no value to pin, and the version changes.
	sed -nE '/HBUF_(HOT|VERSION)/d
		s/^(#define |\t)(HBUF_\w\w+).*/\2/p; s/^struct (\w+) \{/\1/p' "$@"
}

pinned_by()
{
	sed -nE 's/^\t(VALUE|LAYOUT)\((\w+).*/\2/p' "$1"
}

calls=$(sed -nE 's/^(\w[^(]*[ *])?(hbuf_\w+)\(.*/\2/p' "${headers[@]}")

echo "TAP version 13"
echo "1..4"
same the_module_s_header_is_pinned "$(constants_and_structs include/uapi/linux/*.h)" \
	"$(pinned_by selftests/api/abi/abi_module_test.c)"
same the_library_s_header_is_pinned "$(constants_and_structs "${headers[@]}")" \
	"$(pinned_by selftests/api/abi/abi_library_test.c)"
same the_version_script_lists_the_header_s_calls "$calls" \
	"$(sed -nE 's/^\t(\w+);/\1/p' ulib/libhbuf.map)"
# A symbol with no version is left with its address and type, and so is surplus.
same the_library_exports_those_alone_and_each_has_a_version "$calls" \
	"$(nm -D --defined-only "$library" | sed -E '/ A HBUF_/d; s/.* T (\w+)@@?HBUF_[0-9.]+$/\1/')"
exit "$failed"
