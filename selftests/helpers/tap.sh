# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests that are scripts. Each gets a directory, $work, and a check that
# fails shows what it left in the file $out.

work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
out=$work/out
reason='' count=0 failed=0

# check NAME COMMAND... A command that returns 4 has set the reason to skip it.
check()
{
	count=$((count + 1))
	: >"$out"
	"${@:2}"
	case $? in
	0) echo "ok $count $1" ;;
	4) echo "ok $count $1 # SKIP $reason" ;;
	*)
		awk '{ print "# " $0 }' "$out"
		echo "not ok $count $1"
		failed=1
		;;
	esac
}

eventually()
{
	local deadline=$((SECONDS + 30))

	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.02
	done
}

says()
{
	[[ $(<"$out") == *"$1"* ]]
}

finish()
{
	echo "1..$count"
	exit "$failed"
}
