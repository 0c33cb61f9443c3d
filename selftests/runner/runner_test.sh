#!/bin/bash
# SPDX-License-Identifier: MIT
#
# Every other test is only as good as the runner's power to fail. This one runs
# on the host, and hands the runner and the tally each kind of bad outcome.

set -u
# shellcheck source=tools/common.sh
. "$(dirname -- "$0")/../../tools/common.sh"
# shellcheck source=tools/test/tally.sh
. "$TOOLS/test/tally.sh"
# shellcheck source=tools/test/jobs.sh
. "$TOOLS/test/jobs.sh"
# shellcheck source=selftests/runner/expect.sh
. "$TOP/selftests/runner/expect.sh"

# judged SCRIPT tallies a test program with that body.
judged()
{
	printf '#!/bin/bash\n%s\n' "$1" >"$work/fake_test"
	chmod +x "$work/fake_test"
	tally fake "$TOOLS/test/run-programs" 2 "$work/fake_test"
	summarize
}

tally_of_failed_run()
{
	tally fake "$@"
	summarize
}

# side_by_side BODY... runs a job for each, two at a time.
side_by_side()
{
	local body i=0

	for body; do
		i=$((i + 1))
		printf '#!/bin/bash\n%s\n' "$body" >"$work/job$i"
		chmod +x "$work/job$i"
		add_job "place$i" "$work/job$i.log" "$TOOLS/test/run-programs" 60 "$work/job$i"
	done
	run_jobs 2
	summarize
}

# A run whose first test is another run, with the same names for its logs.
nested_runs()
{
	side_by_side "until grep -qs done ${work@Q}/job2.log; do sleep 0.1; done
		. ${TOOLS@Q}/test/tally.sh
		. ${TOOLS@Q}/test/jobs.sh
		add_job inner ${work@Q}/job2.log true
		run_jobs 1
		echo 1..1; echo ok 1 a" 'echo 1..1; echo not ok 1 a'
}

echo "TAP version 13"

one_each='1 passed, 1 failed, 0 skipped'
expect tally.pass 0 '1 passed, 0 failed, 0 skipped' judged 'echo 1..1; printf "ok 1 a"'
expect tally.skip 0 $'a: the reason\n0 passed, 0 failed, 1 skipped' \
	judged 'echo 1..1; echo "ok 1 a # SKIP the reason"'
expect tally.not_ok 1 "$one_each" judged 'echo 1..2; echo ok 1 a; echo not ok 2 b'
expect tally.short_plan 1 "$one_each" judged 'echo 1..2; echo ok 1 a'
expect tally.silence 1 '0 passed, 1 failed' judged true
expect tally.status 1 "$one_each" judged 'echo 1..1; echo ok 1 a; exit 1'
expect tally.crash 1 "$one_each" judged 'echo 1..1; echo ok 1 a; kill -KILL $$'
expect tally.time_out 1 'timed out' judged 'echo 1..1; echo ok 1 a; exec sleep 60'
expect tally.sanitizer 1 "$one_each" \
	judged 'echo 1..2; echo "==1==ERROR: AddressSanitizer: x"; echo ok 1 a; echo ok 2 b'
expect tally.failed_guest 1 '0 passed, 1 failed' tally_of_failed_run false

# The first job cannot end before the second has, yet is reported first.
expect jobs.overlap_in_order 0 $'place1 '"$work"$'/job1: a: first\nskipped: place2' side_by_side \
	"until [[ -e ${work@Q}/done ]]; do sleep 0.1; done; echo 1..1; echo 'ok 1 a # SKIP first'" \
	"echo 1..1; echo 'ok 1 b # SKIP second'; touch ${work@Q}/done"
expect jobs.one_total 1 '2 passed, 1 failed, 0 skipped' side_by_side \
	'echo 1..1; echo ok 1 a' 'echo 1..1; echo not ok 1 a' 'echo 1..1; echo ok 1 a'
expect jobs.another_run_loses_no_result 1 '1 passed, 1 failed, 0 skipped' nested_runs

# One boot shows that text survives make, that the host's files are there, and
# that the guest's changes stay in the guest.
name="-a 'b' \"c\" \$(d) \$e ~ #é"
echo "$name" >"$work/$name"
expect guest.text_and_files 0 "<$name>" submake -C "$TOP" vm KERNEL="${HBUF_KERNEL-}" \
	CMD="cd ${work@Q} && echo \"<\$(cat -- ${name@Q})>\" && rm -- ${name@Q}"
expect guest.host_unchanged 0 '' test -f "$work/$name"

expect guest.failing_command 7 'last words' guest 'printf "last words" >&2; exit 7'
HBUF_TIMEOUT=1 expect guest.time_out 124 'timed out' guest 'sleep 600'
for line in 'WARNING: CPU: 0 PID: 1 at a.c:1' 'BUG: sleeping function' 'Oops: 0002 [#1]'; do
	expect "guest.kernel_${line%%:*}" 125 "$line" guest "echo '<4>$line' >/dev/kmsg"
done
finish
