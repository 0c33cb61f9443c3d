#!/bin/bash
# SPDX-License-Identifier: MIT
#
# The demo against gzip's CRC-32, the ways in which it must fail, and the two
# short samples.
#
# Heavy: it starts many programs, and sums large files
# Server: too

samples=${HBUF_BUILD:-$(dirname -- "$0")/../../../build}/samples
# shellcheck source=selftests/helpers/tap.sh
. "$(dirname -- "$0")/../../helpers/tap.sh"
export TMPDIR=$work/tmp
mkdir "$TMPDIR"

left_nothing()
{
	! compgen -G "$TMPDIR/*" >/dev/null
}

# computes FILE [WRAPPER...]
computes()
{
	local b size expected

	# gzip's trailer is the CRC and the length, low byte first.
	read -ra b < <(dd if="$1" bs=1M status=none | gzip -1 | tail -c 8 | od -An -tx1)
	size=$((16#${b[7]}${b[6]}${b[5]}${b[4]}))
	expected="crc32 ${b[3]}${b[2]}${b[1]}${b[0]} bytes $size redelivered $((size > 0)) leaked 0"

	"${@:2}" "$samples/demo" "$1" >"$out" 2>&1 || return 1
	[[ $(<"$out") == *$'\n'"$expected" ]] && left_nothing && return
	echo "expected: $expected" >>"$out"
	return 1
}

computes_size()
{
	head -c "$1" "$work/data" >"$work/part"
	computes "$work/part" && says 'SIGKILL' && says 'took over chunk 0'
}

computes_empty()
{
	: >"$work/empty"
	computes "$work/empty" && says 'nothing to hold'
}

computes_special()
{
	reason="cannot read $1"
	[[ -r $1 ]] || return 4
	computes "$1"
}

computes_odd_name()
{
	local name=$work/$'a "b" \'c\' $d %s \e[2J\xc2\x9b\n.txt'

	echo hello >"$name"
	computes "$name" && says "a \"b\" 'c' \$d %s \\x1b[2J\\xc2\\x9b\\x0a.txt" && ! says $'\e'
}

# Even root is then bound by RLIMIT_MEMLOCK and by a file's mode.
unprivileged()
{
	((EUID)) || set -- setpriv --bounding-set=-all --inh-caps=-all "$@"
	"$@"
}

# computes_with_memlock BYTES MESSAGE
computes_with_memlock()
{
	reason="cannot set RLIMIT_MEMLOCK to $1"
	unprivileged true && prlimit --memlock="$1" true || return 4
	computes "$work/data" with_memlock "$1" && says "$2"
}

with_memlock()
{
	(ulimit -l $(($1 / 1024)) && unprivileged "${@:2}")
}

# refuses MESSAGE [FILE]
refuses()
{
	! unprivileged "$samples/demo" "${@:2}" >"$out" 2>&1 && says "$1" && ! says 'crc32 ' &&
		left_nothing
}

is_gone()
{
	local stat

	! { read -r stat <"/proc/$1/stat"; } 2>/dev/null || [[ $stat == *') Z '* ]]
}

# interrupted SIGNAL main|reader|collector|worker, on a file too long to finish
interrupted()
{
	local main reader collector worker stages stage

	reason="the kernel does not list a process's children"
	[[ -e /proc/$$/task/$$/children ]] || return 4
	"$samples/demo" "$work/huge" >"$out" 2>&1 &
	main=$!
	eventually says "${3:-took over}"
	read -ra stages <"/proc/$main/task/$main/children"
	# shellcheck disable=SC2034
	reader=${stages[0]} collector=${stages[1]} worker=${stages[-1]}

	kill "-$1" "${!2}"
	wait "$main" 2>/dev/null && return 1
	for stage in "${stages[@]}"; do
		eventually is_gone "$stage" || return 1
	done
	# Nothing can tidy up after SIGKILL.
	[[ $1 == KILL && $2 == main ]] && rm -r "${TMPDIR:?}"/*
	says "${3:-took over}" && ! says 'crc32 ' && left_nothing
}

is_asleep()
{
	[[ $(<"/proc/$1/stat") == *"($2) S "* ]]
}

# pair FIRST SECOND INPUT
pair()
{
	local key=$work/key-$count first

	"$samples/$1" "$key" <"$3" >"$work/$1" 2>>"$out" &
	first=$!
	if eventually is_asleep "$first" "$1" &&
		timeout 60 "$samples/$2" "$key" <"$3" >"$work/$2" 2>>"$out"; then
		wait "$first" && cmp "$3" "$work/consumer" >>"$out"
	else
		kill "$first"
		return 1
	fi
}

# Larger than the demo's pool, of odd length, and with no two chunks alike.
seq 700000 >"$work/data"
truncate -s 64G "$work/huge"
mkfifo "$work/fifo"
install -m 0 /dev/null "$work/closed"

echo 'TAP version 13'
check 'an empty file' computes_empty
check 'one byte' computes_size 1
check 'exactly one chunk' computes_size 262144
check 'a file in /proc, whose size is 0' computes_special /proc/version
check 'a file in /proc that comes in short reads' computes_special /proc/crypto
check 'a file in /sys, whose size is a page' computes_special /sys/class/misc/hbuf/dev
check 'quotes and terminal controls in a name' computes_odd_name
check 'larger than the pool, in 8 MiB of locked memory' \
	computes_with_memlock $((8 << 20)) 'io_uring fixed reads'
check 'too little locked memory' computes_with_memlock $((1 << 20)) 'could not use fixed'
check 'no argument' refuses usage
check 'a missing file' refuses 'No such file' "$work/missing"
check 'an unreadable file' refuses 'Permission denied' "$work/closed"
check 'a directory' refuses 'not a regular file' "$work"
check 'a FIFO' refuses 'not a regular file' "$work/fifo"
check 'a read that fails' refuses 'cannot read the file' /proc/self/mem
check 'the reader is killed' interrupted KILL reader
check 'the collector is killed' interrupted KILL collector
check 'a second worker is killed' interrupted KILL worker
check 'the parent is killed' interrupted KILL main
check 'progress, and then SIGTERM' interrupted TERM main ' of 65536 MiB'
check 'the producer starts first' pair producer consumer "$work/data"
check 'the consumer starts first' pair consumer producer "$work/data"
check 'the producer starts first, with no input' pair producer consumer /dev/null
finish
