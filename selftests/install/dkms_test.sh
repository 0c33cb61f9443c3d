#!/bin/bash
# SPDX-License-Identifier: MIT
#
# What DKMS does with packaging/dkms.conf when a kernel is installed. It runs a
# copy of the DKMS in $HBUF_DEBS, whose paths all lead into a temporary directory.
# $HBUF_HEADERS is a supported kernel's build tree. Run from the top of the checkout.

# shellcheck source=selftests/install/steps.sh
. "$(dirname -- "$0")/steps.sh"

root=$(mktemp -d) || exit
trap 'rm -rf "$root"' EXIT
modules=$root/lib/modules

dkms()
{
	bash "$root/dkms" "$@"
}

# add_kernel RELEASE [MISSING_OPTION] Its headers have no Makefile, so a build fails.
add_kernel()
{
	rm -rf "${modules:?}/$1"
	mkdir -p "$modules/$1/build/include"
	grep -v "^${2-}=" "$HBUF_HEADERS/.config" >"$modules/$1/build/.config"
}

# The hook that a kernel's package runs comes to this, and fails if it does.
install_kernel()
{
	add_kernel "$@"
	dkms autoinstall --kernelver "$1"
}

hbuf_is_added()
{
	dpkg-deb --fsys-tarfile "$HBUF_DEBS"/dkms_*.deb | tar -xO ./usr/sbin/dkms |
		sed -E "s,/(lib/modules|var/lib/dkms|usr/src|etc/dkms),$root&,g
			s,check_root && autoinstall,autoinstall," >"$root/dkms"
	mkdir -p "$root"/{var/lib/dkms,usr/src/hbuf-1}
	cp Kbuild "$root/usr/src/hbuf-1"
	sed 's/#MODULE_VERSION#/1/' packaging/dkms.conf >"$root/usr/src/hbuf-1/dkms.conf"
	dkms add hbuf/1
}

a_first_kernel_is_skipped_only_if_unsupported()
{
	install_kernel 5.10.0-30-amd64
	refuses "Building module" install_kernel 6.1.0-9-amd64
}

# From here on, DKMS has another kernel in mind when it reads AUTOINSTALL.
one_kernel_has_the_module()
{
	local built

	built=$root/var/lib/dkms/hbuf/1/6.1.0-9-amd64/$(uname -m)/module
	mkdir -p "$built"
	touch "$built/hbuf.ko"
	[[ $(dkms status hbuf) == *"6.1.0-9-amd64"*": built" ]]
}

old_kernels_install()
{
	install_kernel 5.15.0-1-amd64
	install_kernel 6.0.12-amd64
}

kernels_that_lack_an_option_install()
{
	for option in 64BIT TMPFS DMA_SHARED_BUFFER RT_MUTEXES; do
		install_kernel 6.12.1-other "CONFIG_$option"
	done
}

supported_kernels_get_a_build()
{
	for release in 6.10.1-amd64 7.3+deb13-amd64 10.0.0; do
		refuses "Building module" install_kernel "$release"
	done
}

# The installation of hbuf-dkms asks for a build, and takes status 77 as a skip.
a_build_for_an_unsupported_kernel_is_skipped()
{
	local release status

	add_kernel 6.12.1-686 CONFIG_64BIT
	for release in 5.10.0-30-amd64 6.12.1-686; do
		status=0
		dkms build hbuf/1 -k "$release" || status=$?
		((status == 77))
	done
}

run_steps hbuf_is_added a_first_kernel_is_skipped_only_if_unsupported one_kernel_has_the_module \
	old_kernels_install kernels_that_lack_an_option_install supported_kernels_get_a_build \
	a_build_for_an_unsupported_kernel_is_skipped
