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
	if [[ ${HBUF_REASONS-} ]]; then
		echo "$*" >>"$HBUF_REASONS"
	else
		say "$@"
	fi
	exit 2
}

# attempt PROGRAM [ARGUMENT...] If the program dies, this prints the first reason given,
# as one line on stdout, and returns 1.
attempt()
{
	local reasons status=0

	reasons=$(mktemp)
	if ! HBUF_REASONS=$reasons "$@" >&2; then
		grep -m 1 . "$reasons" || echo "${1#"$TOP"/} failed"
		status=1
	fi
	rm "$reasons"
	return "$status"
}

# Prints the host's code name, or fails if it is not a Debian that the scripts know.
debian_release()
{
	command -v apt-get >/dev/null || return 1
	# shellcheck source=/dev/null
	case $(. /etc/os-release 2>/dev/null && echo "${ID-} ${VERSION_ID-}") in
	"debian 12") echo bookworm ;;
	"debian 13") echo trixie ;;
	*) return 1 ;;
	esac
}

is_debian()
{
	debian_release >/dev/null
}

# user_path PATH makes it absolute. Not every shell expands the tilde in NAME=~/path.
user_path()
{
	realpath -m -- "${1/#\~\//$HOME/}"
}

# static_program NAME prints the path of a statically linked one.
static_program()
{
	local path

	while read -r path; do
		[[ $(ldd "$path" 2>&1) == *.so* ]] && continue
		echo "$path"
		return 0
	done < <(type -aP "$1" "$1.static" "$1-static")
	return 1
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

# The tests use Linux's own harness wherever apt can get it.
harness_dir()
{
	local reason

	if reason=$(attempt "$TOOLS/build/cache" --quiet source); then
		echo "$("$TOOLS/build/cache" source)/tools/testing/selftests"
	else
		is_debian && say "using the harness in selftests/fallback/: $reason"
		echo "$TOP/selftests/fallback"
	fi
}

find_kernel_doc()
{
	local installed=/usr/lib/linux-kbuild-6.1/scripts/kernel-doc entry

	if [[ ${HBUF_KERNEL_DOC-} ]]; then
		user_path "$HBUF_KERNEL_DOC"
	elif [[ -f $installed ]]; then
		echo "$installed"
	else
		entry=$("$TOOLS/build/cache" kernel-doc) && echo "$entry/kernel-doc"
	fi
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
