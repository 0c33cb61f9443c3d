# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The kernels that guests can run. Source common.sh first.

# Debian's own, for x86-64.
KERNELS=(6.1 6.12)
# shellcheck disable=SC2034 # used by the scripts that source this file
DEFAULT_KERNEL=6.12

# Tests divide their long loops by this on the debug kernel.
# shellcheck disable=SC2034
DEBUG_SLOWDOWN=10
# And by this on arm64, which is always emulated.
# shellcheck disable=SC2034
ARM64_SLOWDOWN=4

# Today's kernels come from here, by version or as "newest".
BACKPORTS_OF=trixie

# How the kernel's reports begin. Anchoring them leaves out the lines that it
# logs when a user's program crashes, which tests do on purpose.
COMPLAINTS='^\[[ 0-9.]+\] (WARNING:|BUG[: ]|kernel BUG|Oops|general protection fault'
COMPLAINTS+='|Kernel panic|UBSAN:|watchdog: BUG|INFO: task .* blocked|rcu: INFO:'
COMPLAINTS+='|VFS: Busy inodes|list_(add|del) corruption|INFO: trying to register'
COMPLAINTS+='|kmemleak: .*(disabled|unknown object)|DMA-API: .*disabling)'

is_backport()
{
	[[ $1 == newest || $1 =~ ^([7-9]|[1-9][0-9])\.[0-9]+$ ]]
}

# The user's own kernel is given by a path.
is_own_kernel()
{
	[[ $1 == */* ]]
}

# kernel_label KERNEL prints a word that can be part of a file's name.
kernel_label()
{
	if is_own_kernel "$1"; then
		echo "own-$(user_path "$1" | cksum | cut -d' ' -f1)"
	else
		echo "$1"
	fi
}

# check_kernel NAME [OTHER_VALID_NAME...]
check_kernel()
{
	local names=("${KERNELS[@]}" rt arm64 debug newest "${@:2}")

	is_own_kernel "$1" || is_backport "$1" || is_one_of "$1" "${names[@]}" ||
		die "unknown KERNEL '$1'; choose one of: ${names[*]}, a version in" \
			"$BACKPORTS_OF-backports, such as 7.3, or the path of a kernel's image or tree"
}
