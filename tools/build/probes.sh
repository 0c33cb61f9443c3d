# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Looks for what a Debian package provides, on a host that has it under another
# name or from no package at all. A part of tools/build/need-packages.

# Each is a kind of probe, and what it looks for.
declare -A PROBE=(
	[binutils]="program ar"
	[busybox-static]="static_program busybox"
	[clang]="program clang"
	[clang-format]="program clang-format"
	[clang-tidy]="program clang-tidy"
	[cpio]="program cpio"
	[debhelper]="program dh"
	[dh-dkms]="program dh_dkms"
	[dh-python]="program dh_python3"
	[e2fsprogs]="program mkfs.ext4"
	[gcc]="program gcc"
	[gstreamer1.0-plugins-base]="gst_element videotestsrc"
	[gstreamer1.0-plugins-good]="gst_element v4l2src"
	[gstreamer1.0-tools]="program gst-launch-1.0"
	[hdf5-tools]="program h5diff"
	[iproute2]="program ip"
	[jq]="program jq"
	[kmod]="program depmod"
	[libasan8]="compiler_option -fsanitize=address"
	[libc6-dev]="header stdio.h"
	[libgstreamer-plugins-base1.0-dev]="pkg_config gstreamer-video-1.0"
	[libgstreamer1.0-dev]="pkg_config gstreamer-base-1.0"
	[libhdf5-dev]="pkg_config hdf5"
	[libjansson-dev]="header jansson.h"
	[libopenmpi-dev]="pkg_config ompi-c"
	[libsmartcols-dev]="header libsmartcols/libsmartcols.h"
	[libtsan2]="compiler_option -fsanitize=thread"
	[libubsan1]="compiler_option -fsanitize=undefined"
	[libucx-dev]="header ucp/api/ucp.h"
	[liburing-dev]="header liburing.h"
	[make]="program make"
	[perl]="program perl"
	[python3-dev]="python_header Python.h"
	[python3-docutils]="python_module docutils"
	[python3-numpy]="python_module numpy"
	[python3-sphinx]="python_module sphinx"
	[python3-torch]="python_module torch"
	[qemu-system-x86]="program qemu-system-x86_64"
	[shellcheck]="program shellcheck"
	[sparse]="program sparse"
	[spin]="program spin"
	[xz-utils]="program xz"
	[zlib1g-dev]="header zlib.h"
	[zstd]="program zstd"
)

# compile ARGUMENT... gives the compiler its standard input, and the user's flags.
compile()
{
	local command

	read -ra command <<<"${CC:-cc} ${CPPFLAGS-} ${CFLAGS-} ${LDFLAGS-}"
	"${command[@]}" "$@" -x c -o /dev/null -
}

has_program()
{
	command -v "$1"
}

has_static_program()
{
	static_program "$1"
}

has_header()
{
	compile -E <<<"#include <$1>"
}

has_compiler_option()
{
	compile "$1" <<<'int main(void) { return 0; }'
}

has_pkg_config()
{
	pkg-config --exists "$1"
}

has_gst_element()
{
	gst-inspect-1.0 --exists "$1"
}

has_python_header()
{
	/usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' &&
		compgen -G "/usr/include/python3*/$1"
}

has_python_module()
{
	/usr/bin/python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' "$1"
}

# is_provided PACKAGE, which must have a probe.
is_provided()
{
	"has_${PROBE[$1]% *}" "${PROBE[$1]#* }" &>/dev/null
}
