#!/bin/bash
# SPDX-License-Identifier: MIT
#
# hbufctl run and hbufctl serve.
# shellcheck disable=SC2016 # the commands are for another shell

here=$(realpath -- "$(dirname -- "$0")")
# shellcheck source=selftests/helpers/tap.sh
. "$here/../helpers/tap.sh"
PATH=${HBUF_BUILD:-$here/../../build}/bin:$PATH
export XDG_RUNTIME_DIR="$work/run's dir"
unset HBUF_SERVER
mkdir "$XDG_RUNTIME_DIR"
cd "$work" || exit

# exits STATUS COMMAND...
exits()
{
	"${@:2}" &>"$out"
	(($? == $1))
}

nothing_is_left()
{
	[[ ! $(ls -A "$XDG_RUNTIME_DIR") ]]
}

a_pipeline_runs()
{
	seq 100000 >sent
	hbufctl run -- sh -c 'hbufctl send --wait key c sent & hbufctl recv key c; wait' \
		>received 2>"$out" && cmp sent received && nothing_is_left
}

the_command_keeps_its_options_streams_and_status()
{
	[[ $(hbufctl run --memory-limit 8MiB echo -n --help) == --help ]] &&
		[[ $(echo in | hbufctl run cat) == in ]] &&
		exits 7 hbufctl run -- sh -c 'exit 7' &&
		exits 127 hbufctl run -- absent && says 'absent: No such file' &&
		exits 2 hbufctl run && says 'too few' &&
		exits 2 hbufctl run --memory-limit lots true && says 'such as' &&
		hbufctl run -- hbufctl list <&- >/dev/null 2>&- &&
		exits 137 hbufctl run -- sh -c 'kill -9 $$' && nothing_is_left
}

a_signal_reaches_the_command_which_still_has_its_server()
{
	hbufctl run -- bash -c 'trap "hbufctl list && exit 5" TERM; : >started
		while sleep 0.02; do :; done' &>"$out" &
	eventually test -e started && kill -TERM $! || return
	wait $!
	(($? == 5))
}

the_server_goes_when_run_is_killed()
{
	exits 137 hbufctl run -- sh -c 'kill -9 $PPID' && eventually nothing_is_left
}

the_limit_applies()
{
	exits 1 hbufctl run --memory-limit 8M -- hbufctl hold --size 16M key && says --memory-limit
}

start_server()
{
	: >said
	hbufctl serve "$@" >said 2>>"$out" &
	server=$!
	eventually grep -q Serving said
}

serve_lasts_until_it_is_told()
{
	local -x HBUF_SERVER="$work/a socket"
	local holder

	start_server --mode 660 "$HBUF_SERVER" && [[ $(stat -c %a "$HBUF_SERVER") == 660 ]] || return
	exits 1 hbufctl serve "$HBUF_SERVER" && says 'another server' || return
	hbufctl hold --size 1M key >held 2>complaint &
	holder=$!
	eventually test -s held && exits 0 hbufctl && says "$work/key" && says " $holder " || return
	kill "$server" && wait "$server" && [[ ! -e $HBUF_SERVER ]] || return
	eventually grep -q 'server has stopped' complaint || return
	wait "$holder"
	(($? == 1)) && exits 1 hbufctl list && says 'hbufctl serve'
}

serve_takes_over_from_one_that_was_killed()
{
	start_server socket && kill -9 "$server" || return
	wait "$server" 2>/dev/null
	start_server socket && HBUF_SERVER=socket hbufctl list >"$out" && kill "$server" &&
		wait "$server"
}

serve_survives_a_hang_up_under_nohup()
{
	: >said
	nohup hbufctl serve socket >said 2>>"$out" &
	server=$!
	eventually grep -q Serving said && HBUF_SERVER=socket hbufctl list >"$out" &&
		kill -HUP "$server" && sleep 0.1 && HBUF_SERVER=socket hbufctl list >"$out" &&
		kill "$server" && wait "$server"
}

serve_refuses_a_wrong_path()
{
	echo precious >file
	exits 1 hbufctl serve file && says 'not a socket' && [[ $(<file) == precious ]] &&
		exits 1 hbufctl serve absent/socket && says 'directory must exist' &&
		exits 1 hbufctl serve "$(printf %0200d 0)" && says '1 to 106 bytes'
}

for test in a_pipeline_runs the_command_keeps_its_options_streams_and_status \
	a_signal_reaches_the_command_which_still_has_its_server the_server_goes_when_run_is_killed \
	the_limit_applies serve_lasts_until_it_is_told serve_takes_over_from_one_that_was_killed \
	serve_survives_a_hang_up_under_nohup serve_refuses_a_wrong_path; do
	check "ctl.$test" "$test"
done
finish
