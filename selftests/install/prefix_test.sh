#!/bin/bash
# SPDX-License-Identifier: MIT
#
# "make install", and programs built against what it installs. Run from the top
# of the checkout; it needs no module, and writes only to a temporary directory.
# $HBUF_HEADERS is a kernel's build tree.

# shellcheck source=selftests/install/steps.sh
. "$(dirname -- "$0")/steps.sh"

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
stage="$work/the stage's \$root"
prefix="$work/my prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
STRICT=(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)

# build PKG_CONFIG_OPTIONS COMMAND... pkg-config escapes spaces, and xargs undoes that.
build()
{
	# shellcheck disable=SC2086 # several options
	pkg-config $1 libhbuf | xargs "${@:2}"
}

destdir_gets_everything_and_is_named_nowhere()
{
	(umask 077 && make install DESTDIR="$stage" PREFIX="$prefix")
	[[ ! -e $prefix ]]
	grep -rlF "$stage" "$stage" && return 1
	[[ ! $(find "$stage" ! -type l \( ! -perm -444 -o -perm /022 \)) ]]
	mv "$stage$prefix" "$prefix"
	[[ ! $(find "$stage" ! -type d) ]]
}

parts_install_alone_and_again()
{
	make install PREFIX="$prefix" PARTS='dev module'
	make install DESTDIR="$work/part" PARTS=lib LIBDIR=/usr/local/lib64
	[[ $(find "$work/part" ! -type d) == "$work/part/usr/local/lib64/libhbuf.so.1" ]]
}

bad_settings_are_refused()
{
	refuses "PREFIX must be an absolute path" make install DESTDIR="$work/bad" PREFIX=usr
	refuses "unknown part 'all'" make install DESTDIR="$work/bad" PARTS='lib all'
	[[ ! -e $work/bad ]]
}

headers_are_strict_c11_and_cxx()
{
	local both='#include <hbuf.h>'$'\n''#include <linux/hbuf_lane.h>'

	echo "$both" >"$work/both.c"
	build --cflags gcc -std=c11 "${STRICT[@]}" -fsyntax-only "$work/both.c"
	build --cflags g++ -std=c++11 "${STRICT[@]}" -fsyntax-only -xc++ "$prefix/include/hbuf.h"
	build --cflags g++ -std=c++20 "${STRICT[@]}" -fsyntax-only -xc++ "$prefix/include/hbuf.hpp"
}

the_header_and_pkg_config_give_one_version()
{
	local major minor patch

	IFS=. read -r major minor patch < <(pkg-config --modversion libhbuf)
	printf '#include <hbuf.h>\n_Static_assert(HBUF_VERSION == %d, "the version");\n' \
		$((major * 10000 + minor * 100 + patch)) >"$work/version.c"
	build --cflags gcc -std=c11 -fsyntax-only "$work/version.c"
}

cxx_containers_live_in_a_pool()
{
	build '--cflags --libs' g++ -std=c++17 "${STRICT[@]}" -fsanitize=undefined \
		-fno-sanitize-recover=all -o "$work/containers" selftests/install/containers.cpp
	"$work/containers"
}

a_sample_links_statically()
{
	build '--static --cflags --libs' gcc -static -o "$work/consumer" \
		"$prefix/share/doc/hbuf/examples/consumer.c"
	refuses usage "$work/consumer"
}

the_module_builds_as_dkms_would()
{
	local PACKAGE_NAME PACKAGE_VERSION MAKE dkms_tree=$work/dkms
	# shellcheck disable=SC2034 # dkms.conf reads it
	local kernel_source_dir=$HBUF_HEADERS

	# shellcheck source=/dev/null
	. "$prefix"/src/hbuf-*/dkms.conf
	diff -r kmod "$prefix/src/$PACKAGE_NAME-$PACKAGE_VERSION/kmod"
	mkdir -p "$dkms_tree/$PACKAGE_NAME/$PACKAGE_VERSION"
	cp -r "$prefix/src/$PACKAGE_NAME-$PACKAGE_VERSION" "$dkms_tree/hbuf/$PACKAGE_VERSION/build"
	MAKEFLAGS=-j$(nproc) KCFLAGS=-Werror sh -c "${MAKE[0]}"
	[[ $(modinfo -F name "$dkms_tree"/hbuf/*/build/hbuf.ko) == hbuf ]]
}

every_exported_function_has_a_man_page()
{
	local names

	mapfile -t names < <(nm -D --defined-only "$prefix/lib/libhbuf.so" |
		sed -n 's/.* T \([a-z0-9_]*\).*/\1/p')
	((${#names[@]}))
	man -M "$prefix/share/man" -w "${names[@]}" hbufctl.1 libhbuf.3 hbuf.4 hbuf.7
	[[ $(man -M "$prefix/share/man" hbuf_send) == *"send a private buffer"* ]]
}

cmake_finds_the_package()
{
	mkdir "$work/cmake"
	cp "$prefix/share/doc/hbuf/examples/allocation.c" "$work/cmake"
	cat >"$work/cmake/CMakeLists.txt" <<-'EOF'
		cmake_minimum_required(VERSION 3.16)
		project(user C)
		find_package(hbuf ${WANTED} REQUIRED)
		add_executable(shared allocation.c)
		target_link_libraries(shared hbuf::hbuf)
		add_executable(static allocation.c)
		target_link_libraries(static hbuf::hbuf_static)
	EOF
	set -- cmake -S "$work/cmake" -B "$work/cmake/build" -DCMAKE_PREFIX_PATH="$prefix"
	refuses 'considered but not accepted' "$@" -DWANTED=99
	"$@" -DWANTED=1.0
	cmake --build "$work/cmake/build"
	"$prefix/bin/hbufctl" run -- "$work/cmake/build/shared"
	LD_LIBRARY_PATH='' "$prefix/bin/hbufctl" run -- "$work/cmake/build/static"
}

SERVE='import hbuf, sys
assert hbuf.__file__.startswith(sys.argv[1])
with hbuf.serve(), hbuf.Pool.create(size="1M") as pool:
    assert pool.dup().stats().clients == 2'

pip_installs_from_a_clone()
{
	local python=$work/venv/bin/python

	/usr/bin/python3 -m venv --system-site-packages --without-pip "$work/venv"
	"$python" -m pip install --no-build-isolation --no-index "git+file://$PWD"
	(cd / && LD_LIBRARY_PATH='' "$python" -c "$SERVE" "$work/venv")
	[[ $("$python" -m pip show hbuf) == *"Version: $(pkg-config --modversion libhbuf)"* ]]
}

the_tool_and_the_python_module_start()
{
	"$prefix/bin/hbufctl" --help
	PYTHONUSERBASE=$prefix /usr/bin/python3 -c "$SERVE" "$prefix"
}

run_steps destdir_gets_everything_and_is_named_nowhere parts_install_alone_and_again \
	bad_settings_are_refused headers_are_strict_c11_and_cxx cxx_containers_live_in_a_pool \
	the_header_and_pkg_config_give_one_version \
	a_sample_links_statically the_module_builds_as_dkms_would \
	every_exported_function_has_a_man_page the_tool_and_the_python_module_start \
	cmake_finds_the_package pip_installs_from_a_clone
