#!/bin/bash
# SPDX-License-Identifier: MIT
#
# hbufctl, as it is used from a shell.
#
# Heavy: it starts many programs
# Server: too
# Packages: json

# The $names in jq's filters are its own.
# shellcheck disable=SC2016

# shellcheck source=selftests/helpers/tap.sh
. "$(dirname -- "$0")/../../helpers/tap.sh"

# An ordinary user may be unable to reach the checkout.
ctl=$work/hbufctl
cp "${HBUF_BUILD:-$(dirname -- "$0")/../../../build}/bin/hbufctl" "$ctl" || exit
chmod 755 "$work"
cd "$work" || exit
export LC_ALL=C.UTF-8

# exits STATUS COMMAND...
exits()
{
	"${@:2}" >"$out" 2>&1 </dev/null
	(($? == $1))
}

# refuses STATUS TEXT ARGUMENT...
refuses()
{
	exits "$1" "$ctl" "${@:3}" && says "$2"
}

# hold COMMAND... starts a holder, whose pid is then $holder, and waits for its line.
hold()
{
	local line

	read -r line < <(exec "$@") && [[ $line == Holding* ]] && holder=$!
}

release()
{
	kill "$holder" && wait "$holder" && holder=
}

shows()
{
	"$ctl" show --json --count 1 "$1" >"$out" && says "$2"
}

# json_has FILTER [JQ_ARGUMENT...]
json_has()
{
	jq -e "$@" "$out" >/dev/null
}

has_no_controls()
{
	! LC_ALL=C grep -qaP '[\x00-\x09\x0b-\x1f\x7f\xff]|\xc2[\x80-\x9f]|\xe2\x80\xae' "$out"
}

wrong_command_lines()
{
	exits 0 "$ctl" --help && says 'hbufctl send KEY CHANNEL' &&
		refuses 2 "'sned' is not" sned &&
		refuses 2 'no option --json' hold key --json &&
		refuses 2 'too few arguments' send key &&
		refuses 2 "such as 4096, 64M or 1.5GiB, not '64Q'" hold key --size 64Q &&
		refuses 2 '1 to 63 bytes' recv key '' &&
		refuses 2 "'--\\x1b[2J'" $'--\e[2J' && [[ ! -e key ]]
}

failures()
{
	refuses 1 'no such key file' show missing &&
		refuses 1 'no pool has this key' show data &&
		refuses 1 'directory does not exist' hold missing/key &&
		refuses 1 'missing: No such file' send key c missing &&
		refuses 1 'timed out waiting for a pool' recv key c --timeout 10ms &&
		refuses 1 'timed out waiting for a receiver' send key c -s 1M -t 0.01 &&
		! "$ctl" --json >/dev/full 2>"$out" && says 'cannot write'
}

tables_and_json()
{
	hold "$ctl" hold held --size 4MiB && "$ctl" send held c data --chunk 1M &&
		exits 0 "$ctl" && says "at $work/held" &&
		grep -qE '^ *4M +4M +2M +0 +2M +2M +0% ' "$out" &&
		grep -qE "^ +1 +$holder +[^ ]+ +hbufctl +rw " "$out" &&
		grep -qE '^ +1 +c +0 +0 +2 +[0-9.]+/s +-$' "$out" &&
		grep -qE '^c +\(shared\) +0 +2 +256 +2M +[0-9.]+m?s +0 +0 +blocks$' "$out" &&
		exits 0 "$ctl" list && grep -qE "^ *4M .* 1 +1 +$work/held$" "$out" &&
		exits 0 "$ctl" --json && json_has --arg key "$work/held" --argjson pid "$holder" \
		'.pools[] | select(.path == $key) | .size == 4194304 and .used == 2097152 and
		 [.clients[].pid] == [$pid] and .channels[0].queues[0].queued == 2' &&
		refuses 1 'other parameters (size=4M,' hold held --size 8M
}

# The second receiver must not take the first stream's end for its own.
one_stream_after_another()
{
	local receiver

	"$ctl" recv held c | cmp - data || return 1
	"$ctl" recv held c >got &
	receiver=$!
	eventually shows held '"receivers":2' && echo again | "$ctl" send held c &&
		wait "$receiver" && [[ $(<got) == again ]]
}

drops_are_counted_and_fail_the_receiver()
{
	local slow fast taken=0

	"$ctl" recv held d --subscribe >/dev/null 2>slow &
	slow=$!
	"$ctl" recv held d >/dev/null &
	fast=$!
	eventually shows held '"receivers":2' && kill -STOP "$slow" &&
		eventually grep -q stopped "/proc/$slow/status" &&
		printf '%300s' '' | "$ctl" send held d --chunk 1 && wait "$fast" || return
	# A server cannot tell that a waiter has been stopped, and hands it the first message.
	[[ ${HBUF_SERVER-} ]] && shows held '"bytes":16384,"held":1' && taken=1
	shows held '"queued":256,"depth":256,"bytes":16384,"held":'"$taken"',"dropped":'$((44 - taken)) &&
		kill -CONT "$slow" && ! wait "$slow" && grep -q "dropped $((44 - taken)) messages" slow
}

a_fast_channel_carries_a_file()
{
	local receiver

	"$ctl" recv held quick >got &
	receiver=$!
	eventually shows held '"name":"quick"' && ! shows held '"fast":true' &&
		"$ctl" send held quick data --fast --chunk 4K --wait && wait "$receiver" &&
		cmp data got && shows held '"fast":true'
}

a_broadcast_reaches_each_subscriber_and_keeps_nothing()
{
	local first second

	"$ctl" recv held b --subscribe >first &
	first=$!
	"$ctl" recv held b --queue q >second &
	second=$!
	eventually shows held '"name":"b","sent":0,"senders":0,"receivers":2' &&
		"$ctl" send held b data --broadcast --wait && wait "$first" && wait "$second" &&
		cmp data first && cmp data second && shows held '"used":0,' &&
		refuses 1 'Receive with --subscribe' recv held b
}

live_view()
{
	local view

	script -qec "'$ctl' --count 2 --interval 1ms held" /dev/null >"$out" </dev/null &&
		(($(grep -cF $'\e[H\e[J' "$out") == 2)) || return 1
	"$ctl" list --json --interval 10ms held >frames &
	view=$!
	eventually grep -q '"nr_clients":1' frames && release &&
		eventually grep -qxF '{"pools":[]}' frames && kill "$view"
}

# transfer FILE, through a pool that is smaller, and that the receiver waits for.
transfer()
{
	"$ctl" recv small c >got &
	"$ctl" send small c --size 256K <"$1" && wait $! && cmp "$1" got
}

a_killed_sender_fails_the_receiver()
{
	local sender receiver

	mkfifo fifo
	"$ctl" send cut c --size 1M <>fifo &
	sender=$!
	"$ctl" recv cut c >part 2>"$out" &
	receiver=$!
	echo half >fifo
	eventually test -s part && kill -KILL "$sender" || return 1
	{ wait "$sender"; } 2>/dev/null
	! wait "$receiver" && says 'cut short'
}

# The receiver stops reading, so the sender is waiting for memory when it goes.
a_lost_receiver_fails_the_sender()
{
	local sender receiver

	mkfifo stuck
	"$ctl" send lost c data --size 256K 2>sender &
	sender=$!
	"$ctl" recv lost c 1<>stuck &
	receiver=$!
	eventually shows lost '"direction":"recv"' && eventually shows lost '"starved":true' &&
		kill "$receiver" && ! wait "$sender" && grep -q 'every receiver has gone' sender
}

# noted TEXT ARGUMENTS, from a command that waits in vain at a terminal.
noted()
{
	local terminal

	script -qfc "echo \$\$ >pid; exec '$ctl' $2" /dev/null >"$out" 2>&1 <>keyboard &
	terminal=$!
	eventually says "waiting for $1" && kill "$(<pid)" && wait "$terminal"
}

waits_are_explained_at_a_terminal()
{
	mkfifo keyboard && hold "$ctl" hold idle --size 1M &&
		noted "a pool at 'none'" 'recv none c' &&
		noted "a sender on 'c'" 'recv idle c' &&
		noted "a receiver on 'unread'" 'send idle unread /dev/null --wait' &&
		noted "a receiver on 'deep'" 'send idle deep data --chunk 1' &&
		noted "a receiver on 'large'" 'send idle large data' && release
}

sizes()
{
	local size

	hold "$ctl" hold sized --size 1536K || return 1
	for size in 1572864 1.5M 1.5MiB 1.5mb '1536 KiB'; do
		exits 0 "$ctl" send sized c --size "$size" || return 1
	done
	for size in '' 0 -1 M 1.5 1M,quota=1 99999999999T; do
		refuses 2 "not '$size'" hold sized --size "$size" || return 1
	done
	refuses 1 '1024 segments' hold huge --max-size 4G --params segment_size=2M &&
		refuses 1 'can have 256 GiB' hold huge --size 1T && release
}

hostile_names()
{
	local name=$'é"\\\e[2J\n\x7f\xc2\x9b\xff' shown='é"\\\x1b[2J\x0a\x7f\xc2\x9b\xff'
	local more=$'\xe2\x80\xae\xed\xa0\x80\xf4\x90\x80\x80\xc0\xaf'

	ln hbufctl "$name" && hold "./$name" hold "$name.key" --size 1M &&
		"$ctl" send "$name.key" "$name$more" </dev/null &&
		exits 0 "$ctl" && has_no_controls && (($(grep -cF "$shown" "$out") == 4)) &&
		exits 0 "$ctl" --json "$name.key" && ! LC_ALL=C grep -q '[^ -~]' "$out" &&
		json_has '"é\"\\\u001b[2J\n\u007f\u009b\ufffd" as $name | .pools[0] |
			.path == $name + ".key" and .clients[0].command == $name and
			(.channels[0].name | startswith($name + "\u202e\ufffd"))' &&
		release && refuses 1 "$shown.key: no pool" "$name.key" && has_no_controls
}

an_ordinary_user()
{
	local user=(setpriv --reuid 61001 --regid 61001 --groups "$(stat -c %g "${HBUF_SERVER:-/dev/hbuf}")" "$ctl")
	local secret

	reason='it changes user, so it needs root'
	((EUID == 0)) || return 4
	hold "$ctl" hold secret --size 1M && secret=$holder &&
		hold "$ctl" hold open --size 1M --mode 0640 --group 61001 &&
		exits 0 "${user[@]}" && says "$work/open" && ! says secret &&
		exits 1 "${user[@]}" show secret && says 'permission denied' &&
		exits 1 "${user[@]}" send open c && says 'able to write it' &&
		echo hello | "$ctl" send open c && exits 0 "${user[@]}" recv open c && says hello &&
		release && holder=$secret && release
}

# A check that fails may leave processes behind.
trap 'kill -KILL $(jobs -p) ${holder-} 2>/dev/null; rm -rf "$work"' EXIT
head -c 2M /dev/urandom >data

echo 'TAP version 13'
check 'wrong command lines' wrong_command_lines
check 'failures name their cause' failures
check 'tables and JSON' tables_and_json
check 'one stream after another' one_stream_after_another
check 'a fast channel' a_fast_channel_carries_a_file
check 'a broadcast' a_broadcast_reaches_each_subscriber_and_keeps_nothing
check 'drops are counted, and fail the receiver' drops_are_counted_and_fail_the_receiver
check 'the live view keeps no pool' live_view
check 'a file larger than the pool' transfer data
check 'no input' transfer /dev/null
check 'a killed sender fails the receiver' a_killed_sender_fails_the_receiver
check 'a lost receiver fails the sender' a_lost_receiver_fails_the_sender
check 'waits are explained at a terminal' waits_are_explained_at_a_terminal
check 'sizes' sizes
check 'hostile names' hostile_names
check 'an ordinary user' an_ordinary_user
finish
