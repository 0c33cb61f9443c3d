# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# The kernels that guests can run. Source common.sh first.

# Debian 12's own, which a plain "make test" covers.
KERNELS=(6.1 6.12)
# shellcheck disable=SC2034 # used by the scripts that source this file
DEFAULT_KERNEL=6.12

# Tests divide their long loops by this on the debug kernel.
# shellcheck disable=SC2034
DEBUG_SLOWDOWN=10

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

# check_kernel NAME [OTHER_VALID_NAME...]
check_kernel()
{
	is_backport "$1" || is_one_of "$1" "${KERNELS[@]}" debug "${@:2}" ||
		die "unknown KERNEL '$1'; choose one of: ${KERNELS[*]} debug newest${2:+ ${*:2}}," \
			"or a version in $BACKPORTS_OF-backports, such as 7.3"
}
