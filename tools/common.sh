# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# What every script in tools/ needs: the project's paths, and messages.

# shellcheck disable=SC2034 # used by the scripts that source this file
{
	TOOLS=$(cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
	TOP=${TOOLS%/*}
	BUILD=$TOP/build
	CACHE=$(realpath -m -- "${HBUF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hbuf}")
}

# An ordinary user's PATH lacks depmod, modprobe and mkfs.
PATH=$PATH:/usr/sbin:/sbin

# Messages go to stderr, so that stdout is only ever the result.
say()
{
	printf 'hbuf: %s\n' "$*" >&2
}

die()
{
	say "$@"
	exit 2
}

# is_one_of WORD [CANDIDATE...]
is_one_of()
{
	local word=$1 candidate

	shift
	for candidate; do
		[[ $word == "$candidate" ]] && return 0
	done
	return 1
}

# lock FILE waits for a lock, and holds it until the shell exits.
lock()
{
	local fd

	mkdir -p "${1%/*}"
	exec {fd}>"$1"
	flock "$fd"
}

# A make of its own, on every CPU, with none of the calling make's options.
submake()
{
	env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL make -r --no-print-directory -j"$(nproc)" "$@"
}

suits_kbuild()
{
	[[ $1 =~ ^[[:alnum:]/._+@-]+$ ]]
}

# The header is the source. debian/rules checks the changelog against it.
project_version()
{
	sed -n 's/^#define HBUF_VERSION_[A-Z]* //p' "$TOP/ulib/include/hbuf/version.h" | paste -sd .
}

harness_dir()
{
	local source

	source=$("$TOOLS/build/cache" source) && echo "$source/tools/testing/selftests"
}

# seconds DEFAULT prints the time limit in force, where 0 is none.
seconds()
{
	local limit=${HBUF_TIMEOUT:-$1}

	[[ $limit =~ ^(0|[1-9][0-9]*)$ ]] || die "TIMEOUT must be a number of seconds, not '$limit'"
	echo "$limit"
}

# sanitized COMMAND... Debian 12's sanitizers cannot start in the address space
# that newer kernels randomize. A container may refuse to turn that off.
sanitized()
{
	local -x ASAN_OPTIONS=allocator_may_return_null=1:${ASAN_OPTIONS-}
	local -x UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS-}
	local -x TSAN_OPTIONS=allocator_may_return_null=1:die_after_fork=0:${TSAN_OPTIONS-}

	setarch -R true 2>/dev/null && set -- setarch -R "$@"
	"$@"
}
