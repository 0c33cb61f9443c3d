# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# For the tests of the runner. Source tools/common.sh first.

unset HBUF_CMD HBUF_TIMEOUT HBUF_V
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
count=0
result=0

# expect NAME STATUS TEXT COMMAND...
expect()
{
	local name=$1 wanted=$2 text=$3 output status=0

	shift 3
	count=$((count + 1))
	output=$("$@" 2>&1) || status=$?
	# The runner keeps the log of a failed guest, but these fail on purpose.
	[[ $output =~ its\ log\ is\ ([^\)]*) ]] && rm -f "$TOP/${BASH_REMATCH[1]}"
	if ((status == wanted)) && [[ $output == *"$text"* ]]; then
		echo "ok $count $name"
		return
	fi
	echo "# wanted status $wanted and '$text'; got status $status and:"
	echo "# ${output//$'\n'/$'\n# '}"
	echo "not ok $count $name"
	result=1
}

guest()
{
	HBUF_CMD=$1 "$TOOLS/vm/run"
}

finish()
{
	echo "1..$count"
	exit "$result"
}
