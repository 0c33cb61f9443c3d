#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The library inside a plugin that its host unloads, and inside a static program.
#
# Builds: lib

cd "$(dirname -- "$0")/../.." || exit
# shellcheck source=selftests/helpers/tap.sh
. selftests/helpers/tap.sh
lib=$(realpath -- "${HBUF_BUILD:-build}/lib")

compile()
{
	"${CC:-cc}" -pthread -Iulib/include -Wl,--fatal-warnings "$@" >>"$out" 2>&1
}

# unload LIBRARY...
unload()
{
	compile -o "$work/host" selftests/plugin/host.c &&
		compile -shared -fPIC -o "$work/plugin.so" selftests/plugin/plugin.c "$@" &&
		"$work/host" "$work/plugin.so" >>"$out" 2>&1
}

link_statically()
{
	compile -static -o "$work/static" -Wl,--defsym=main=plugin_open selftests/plugin/plugin.c \
		"$lib/libhbuf.a" && "$work/static" >>"$out" 2>&1
}

echo "TAP version 13"
check thread_exits_after_dlclose_with_the_static_library unload "$lib/libhbuf.a"
check thread_exits_after_dlclose_with_the_shared_library unload -L"$lib" -lhbuf -Wl,-rpath,"$lib"
check static_program_links_without_a_warning_and_runs link_statically
finish
