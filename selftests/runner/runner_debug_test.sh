#!/bin/bash
# SPDX-License-Identifier: MIT
#
# A quiet debug kernel means something only if its checkers can fail a run. This
# runs on the host, and has a module commit a fault for each of them.
#
# Heavy: it boots a guest for each checker

set -u
# shellcheck source=tools/common.sh
. "$(dirname -- "$0")/../../tools/common.sh"
# shellcheck source=tools/vm/kernels.sh
. "$TOOLS/vm/kernels.sh"
# shellcheck source=selftests/runner/expect.sh
. "$TOP/selftests/runner/expect.sh"

export HBUF_KERNEL=debug

# commit FAULT... keeps the guest's log in $work/dmesg.
commit()
{
	guest "for fault in $*; do
		insmod ${BUILD@Q}/kmod/debug/selftests/modules/hbuf_faulty.ko fault=\$fault &&
			rmmod hbuf_faulty
	done; dmesg" >"$work/dmesg"
}

complaints()
{
	grep -aE "$COMPLAINTS" "$work/dmesg"
}

echo "TAP version 13"

# To save boots, one run has all the faults, and each must draw a complaint of its own.
# A report from KASAN turns lockdep off, so lockdep goes first.
expect checkers.fail_the_run 125 'the kernel logged a warning' commit lockdep kasan ubsan dma
expect checkers.kasan 0 'KASAN: slab-use-after-free' complaints
expect checkers.ubsan 0 'UBSAN: shift-out-of-bounds' complaints
expect checkers.lockdep 0 'possible circular locking dependency' complaints
expect checkers.dma 0 'check_unmap' complaints

expect checkers.leak 125 'the kernel leaked memory' commit leak
finish
