# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Runs the release's binaries. tools/build/release has linked each of them twice:
# those in $static hold the release's library, and those in $shared load today's.

here=$(realpath -- "$(dirname -- "${BASH_SOURCE[0]}")")
# shellcheck source=selftests/helpers/tap.sh
. "$here/../helpers/tap.sh"
# shellcheck source=selftests/compat/programs.sh
. "$here/programs.sh"

build=${HBUF_BUILD:-$here/../../build}
# shellcheck disable=SC2034 # used by the scripts that source this file
static=$build/release/build shared=$build/release/shared
export LD_LIBRARY_PATH=$build/lib

if [[ ! -d $build/release ]]; then
	echo "commit ${RELEASE:0:7} is not here to build from, as in a tarball or a shallow clone"
	exit 4
fi

# suite_passes TREE SUITE [HARNESS_ARGUMENT...]
suite_passes()
{
	local name filters=("${@:3}") started=$SECONDS

	for name in "${EXCLUDED[@]}"; do
		filters+=(-T "$name")
	done
	"$1/selftests/$2_test" "${filters[@]}" &>"$out" || return 1
	sed -nE "s/^ok .*# SKIP/# &/p; s/^# Totals.*/& in $((SECONDS - started)) s/p" "$out"
	says '# Totals: pass:' && ! says '# Totals: pass:0 '
}

# sample_passes TREE NAME [ARGUMENT...] These samples check their own results.
sample_passes()
{
	"$1/samples/$2" "${@:3}" &>"$out" && [[ -s $out ]]
}

# file_arrives PRODUCER_S_TREE CONSUMER_S_TREE
file_arrives()
{
	local key=$work/$count.key

	head -c 3000001 /dev/urandom >"$work/sent"
	timeout 120 "$2/samples/consumer" "$key" >"$work/received" 2>>"$out" &
	timeout 120 "$1/samples/producer" "$key" <"$work/sent" 2>>"$out" || kill $!
	wait $! && cmp "$work/sent" "$work/received" &>>"$out"
}

# fast_file_arrives CONSUMER_S_TREE
fast_file_arrives()
{
	local key=$work/$count.key

	head -c 3000001 /dev/urandom >"$work/sent"
	timeout 120 "$1/samples/consumer" "$key" >"$work/received" 2>>"$out" &
	timeout 120 "$build/bin/hbufctl" send --fast --wait --chunk 4K "$key" frames \
		<"$work/sent" 2>>"$out" || kill $!
	wait $! && cmp "$work/sent" "$work/received" &>>"$out"
}

# check_on_module TREE
check_on_module()
{
	local name

	for name in "${API_SUITES[@]}" "${MODULE_SUITES[@]}"; do
		check "$name" suite_passes "$1" "$name" -V embedded
	done
	for name in allocation attributes tables; do
		check "samples/$name" sample_passes "$1" "$name"
	done
	check samples/demo sample_passes "$1" demo "$1/samples/demo"
	check samples/producer_to_today_s_consumer file_arrives "$1" "$build"
	check samples/consumer_of_today_s_producer file_arrives "$build" "$1"
	check samples/consumer_on_a_fast_channel fast_file_arrives "$1"
}
