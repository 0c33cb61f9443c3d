#!/bin/bash
# SPDX-License-Identifier: MIT
#
# What the scripts say on a host that is not Debian, and about a kernel that they cannot use.
#
# Builds: ctl samples

set -u
# shellcheck source=tools/common.sh
. "$(dirname -- "$0")/../../tools/common.sh"
# shellcheck source=selftests/runner/expect.sh
. "$TOP/selftests/runner/expect.sh"

# To the scripts, a host without apt is another Linux. This one lacks Spin too.
mkdir "$work/bin"
ln -s /usr/bin/* "$work/bin"
rm -f "$work"/bin/{apt-get,spin}
unset HBUF_KERNEL HBUF_KDIR HBUF_QUICK HBUF_SUITE

elsewhere()
{
	PATH=$work/bin HBUF_CACHE=$work/cache "$@"
}

lines_of()
{
	"$@" 2>/dev/null | wc -l
}

# own_kernel PATH [KDIR]
own_kernel()
{
	HBUF_KERNEL=$1 HBUF_KDIR=${2-} elsewhere "$TOOLS/vm/can-boot"
}

echo "TAP version 13"

expect packages.present 0 '' elsewhere "$TOOLS/build/need-packages" build
expect packages.missing 2 'missing packages: spin (spin);' \
	elsewhere "$TOOLS/build/need-packages" build model
if [[ ! -e /dev/hbuf ]]; then
	expect demo.uses_a_server 0 'through a private server' elsewhere submake -C "$TOP" demo
fi

if [[ $(uname -m) != x86_64 ]] || ! suits_kbuild "$BUILD"; then
	expect can_boot.reason 1 '' elsewhere "$TOOLS/vm/can-boot"
	finish
fi

reason="Debian's kernels can be fetched only on Debian 12 or 13"
expect can_boot.reason 1 "$reason" elsewhere "$TOOLS/vm/can-boot"
expect can_boot.one_line 0 1 lines_of elsewhere "$TOOLS/vm/can-boot"
expect test.guests_are_skipped 0 $'boots your own\n0 passed, 0 failed, 1 skipped' \
	elsewhere submake -C "$TOP" test SUITE=dma_fence
expect test.a_named_kernel_must_run 2 "$reason" \
	elsewhere submake -C "$TOP" test SUITE=abi KERNEL=6.12
expect test.missing_package_skips 0 'cache_model_test.sh: missing packages: spin' \
	elsewhere submake -C "$TOP" test SUITE=cache_model KERNEL=native

# Of an image, the scripts read only the boot protocol's signature and version.
image=$work/root/boot/vmlinuz
mkdir -p "${image%/*}" "$work/headers/include/generated"
expect own.no_file 1 'is neither' own_kernel "$image"
head -c $((0x202)) /dev/zero >"$image"
expect own.no_image 1 'not an x86 kernel' own_kernel "$image"
printf 'HdrS\0\0\0\0\0\0\0\0\x10\0%s\0' '6.9.0-own (a@b) #1' >>"$image"
expect own.no_modules 1 'there is no lib/modules/6.9.0-own ' own_kernel "$image"
mkdir -p "$work/root/lib/modules/6.9.0-own"
expect own.no_headers 1 'give KDIR=path' own_kernel "$image"
touch "$work/headers/Makefile"
echo '#define UTS_RELEASE "6.8.0"' >"$work/headers/include/generated/utsrelease.h"
expect own.other_headers 1 'are for Linux 6.8.0, not 6.9.0-own' own_kernel "$image" "$work/headers"
finish
