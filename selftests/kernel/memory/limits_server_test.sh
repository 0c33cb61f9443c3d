#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The server's default limit in a memory cgroup. It needs no module, but only a
# guest is sure to let a test make a cgroup.

# shellcheck source=selftests/helpers/tap.sh
. "$(dirname -- "$0")/../../helpers/tap.sh"
ctl=$(realpath -- "${HBUF_BUILD:-$(dirname -- "$0")/../../../build}/bin/hbufctl")
cgroup=/sys/fs/cgroup/hbuf-test-$$

# Makes a pool of this size, on a server whose own cgroup has no limit.
make_pool()
(
	echo "$BASHPID" >"$cgroup/inner/cgroup.procs" && cd "$work" || exit
	# shellcheck disable=SC2016 # the command is for another shell
	"$ctl" run -- sh -c '"$0" recv key c & "$0" send --size "$1" key c /dev/null' "$ctl" "$1" &>"$out"
)

half_of_an_ancestors_limit_is_the_most()
{
	if ! { mkdir -p "$cgroup/inner" && echo 128M >"$cgroup/memory.max"; } 2>/dev/null; then
		reason='cannot make a memory cgroup'
		return 4
	fi
	make_pool 64M && ! make_pool 66M && says memory-limit &&
		! make_pool 512M && says memory-limit
}

check 'a server takes at most half of its cgroup' half_of_an_ancestors_limit_is_the_most
rmdir "$cgroup/inner" "$cgroup" 2>/dev/null
finish
