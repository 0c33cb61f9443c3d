#!/bin/bash
# SPDX-License-Identifier: MIT
#
# hbufsink and hbufsrc in separate runs of gst-launch-1.0.
#
# Builds: gst
# Packages: gst gst-test
# Heavy: it starts many programs
# Not on arm64: the guest has no GStreamer

here=$(realpath -- "$(dirname -- "$0")")
# shellcheck source=selftests/helpers/tap.sh
. "$here/../helpers/tap.sh"
build=${HBUF_BUILD:-$here/../../build}
PATH=$build/bin:$PATH
cd "$work" || exit

# Reading all of the host's plugins would take minutes in a guest.
mkdir plugins
system=$(pkg-config --variable pluginsdir gstreamer-1.0)
ln -s "$build"/gstreamer/*.so "$system"/libgst{coreelements,videotestsrc,video4linux2,jpeg}.so \
	"$system"/libgstvideoconvert*.so plugins
export GST_PLUGIN_SYSTEM_PATH=$work/plugins GST_REGISTRY=$work/registry GST_REGISTRY_FORK=no
export GST_DEBUG=hbuf:4 GST_DEBUG_NO_COLOR=1 G_DEBUG=fatal-criticals XDG_RUNTIME_DIR=$work

FORMAT=video/x-raw,format=I420,width=64,height=34
FRAME_SIZE=3264
SOURCE=(videotestsrc pattern=ball num-buffers=40 ! "$FORMAT")
LIVE=(videotestsrc is-live=true ! "$FORMAT")

# start PIPELINE... leaves its pid in $!.
start()
{
	gst-launch-1.0 -q "$@" &>>"$out" &
}

run()
{
	start "$@"
	wait $!
}

# receive FILE [PROPERTY...] and send SOURCE... Each check has a pool of its own.
receive()
{
	start hbufsrc pool="$count.key" "${@:2}" ! filesink buffer-mode=unbuffered location="$1"
}

send()
{
	start "$@" ! hbufsink pool="$count.key" sync=false
}

shows()
{
	[[ $(hbufctl show --json --count 1 "$count.key") == *"$1"* ]]
}

has_frames()
{
	[[ -e $1 ]] && (($(stat -c %s "$1") >= $2 * FRAME_SIZE))
}

kill_now()
{
	kill -KILL "$1"
	wait "$1" 2>/dev/null
	(($? == 137))
}

four_receivers_that_were_first_lose_nothing()
{
	local receivers=() pid

	start hbufsrc pool="$count.key" ! identity sleep-time=5000 ! filesink location=got0
	receivers+=($!)
	for pid in 1 2 3; do
		receive "got$pid"
		receivers+=($!)
	done
	eventually shows '"receivers":4' && send "${SOURCE[@]}" || return
	for pid in $! "${receivers[@]}"; do
		wait "$pid" || return
	done
	cmp expected got0 && cmp expected got1 && cmp expected got3 && ! says copied
}

# sender_first EXPECTED SOURCE...
sender_first()
{
	local sender

	send "${@:2}"
	sender=$!
	eventually shows 'waits for receivers' && receive got && wait $! && wait "$sender" && cmp "$1" got
}

an_encoded_stream_is_decoded_on_the_other_side()
{
	run "${SOURCE[@]}" ! jpegenc ! jpegdec ! filesink location=decoded && send "${SOURCE[@]}" ! jpegenc &&
		run hbufsrc pool="$count.key" ! jpegdec ! filesink location=got && wait && cmp decoded got
}

either_side_is_killed_and_restarted()
{
	local sender receiver

	send "${LIVE[@]}"
	sender=$!
	eventually shows '"senders":1' && receive first && eventually has_frames first 2 && kill_now $! || return
	receive second
	receiver=$!
	eventually has_frames second 2 && kill_now "$sender" || return
	send "${SOURCE[@]}"
	wait $! && wait "$receiver" && tail -c "$(stat -c %s expected)" second | cmp expected
}

a_named_queue_keeps_frames_for_a_killed_receiver()
{
	local sender

	start hbufsrc pool="$count.key" queue=q ! identity sleep-time=100000000 ! fakesink
	set -- $!
	eventually shows '"receivers":1' && send "${SOURCE[@]}" && sender=$! || return
	eventually shows "room in queue 'q'" && kill_now "$1" && receive got queue=q && wait $! &&
		wait "$sender" && cmp expected got
}

a_stopped_receiver_of_the_newest_holds_nothing_back()
{
	local receiver

	receive got newest-only=true
	receiver=$!
	eventually shows '"waiting":true' && kill -STOP "$receiver" && send "${SOURCE[@]}" && wait $! &&
		kill -CONT "$receiver" && wait "$receiver" && ! has_frames got 3 &&
		cmp <(tail -c "$FRAME_SIZE" expected) <(tail -c "$FRAME_SIZE" got)
}

a_recording_plays()
{
	hbufctl record "$count.key" frames video.mcap --block &
	send "${SOURCE[@]}"
	wait && receive got && hbufctl replay "$count.key" frames video.mcap && wait $! && cmp expected got
}

mistakes_are_named()
{
	hbufctl send "$count.key" frames --type text/1 </dev/null &
	eventually shows text/1 && ! run hbufsrc pool="$count.key" ! fakesink &&
		says "carries 'text/1', but this end expects 'hbuf.Frame/1'" && kill "$(jobs -p)" &&
		! run hbufsrc ! fakesink && says 'Name a key file' &&
		! run fakesrc ! hbufsink pool=key params=size=lots && says 'params: ' &&
		! run videotestsrc ! hbufsink pool=key params=size=64K,max_size=64K wait-for-receivers=0 &&
		says 'one segment of 64 KiB'
}

# With a sink that needs no screen, and an end to the source.
the_readme_s_commands_work()
{
	local commands

	mapfile -t commands < <(sed -n 's/^gst-launch-1.0 //p' "$here/../../README.md" |
		sed 's/videotestsrc/& num-buffers=5/; s/autovideosink/filesink location=shown/; s/ *&$//')
	((${#commands[@]} == 2)) && eval "start ${commands[0]}" && eval "run ${commands[1]}" && wait && test -s shown
}

# A fakesink keeps its last frame.
a_pool_of_one_frame_grows()
{
	start videotestsrc num-buffers=3 ! video/x-raw,format=RGBA,width=1920,height=1080 ! \
		hbufsink pool="$count.key" params=size=8M
	eventually shows frames &&
		timeout 30 gst-launch-1.0 -q hbufsrc pool="$count.key" ! fakesink && wait $!
}

v4l2src_is_not_copied()
{
	reason='it needs the module, and vivid'
	[[ $HOSTNAME == hbuf-guest ]] || return 4
	modprobe vivid n_devs=2 node_types=1,1 num_inputs=1,1 input_types=0,0 vid_cap_nr=40,41 allocators=0,1 || return
	# It runs until it is killed, since hbufctl may take longer to start than a short stream lasts.
	receive got
	send v4l2src device=/dev/video40 ! video/x-raw,format=YUY2,width=320,height=180,framerate=30/1
	eventually shows '"imported":1' && eventually has_frames got $((40 * 115200 / FRAME_SIZE)) &&
		kill_now $! && ! says copied
}

trap 'kill -KILL $(jobs -p) 2>/dev/null; rm -rf "$work"' EXIT
run "${SOURCE[@]}" ! filesink location=expected
head -c 300001 /dev/urandom >bytes

check 'receivers that were first lose nothing' four_receivers_that_were_first_lose_nothing
check 'v4l2src is not copied' v4l2src_is_not_copied
# The rest does not depend on the back end, and is slow in a guest.
[[ $HOSTNAME == hbuf-guest ]] && finish
check 'video waits for its receiver' sender_first expected "${SOURCE[@]}"
check 'so does a file with no caps' sender_first bytes filesrc location=bytes
check 'a pool of one frame grows' a_pool_of_one_frame_grows
check 'an encoded stream' an_encoded_stream_is_decoded_on_the_other_side
check 'kills and restarts' either_side_is_killed_and_restarted
check 'a named queue' a_named_queue_keeps_frames_for_a_killed_receiver
check 'the newest only' a_stopped_receiver_of_the_newest_holds_nothing_back
check 'a recording plays' a_recording_plays
check 'mistakes are named' mistakes_are_named
check "the README's commands" the_readme_s_commands_work
finish
