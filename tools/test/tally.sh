# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Judges the TAP that run-programs passes on, and keeps the totals.

passed=0
failures=()
skips=()
# For each place and reason, the programs that were not run at all.
declare -A not_run=()
not_run_count=0

SANITIZER_REPORT='(ERROR|WARNING|FATAL): [A-Za-z]+Sanitizer|Sanitizer: CHECK failed|: runtime error: '
TAP_RESULT='^(not )?ok( [0-9]+)?( -)?( +([^#]*[^# ]))? *(# *(.*))?$'

# skip_program PLACE PROGRAM REASON counts one skip, however many tests the program has.
skip_program()
{
	not_run["$1 $3"]+="${2#*selftests/} "
	not_run_count=$((not_run_count + 1))
}

show_not_run()
{
	local key programs

	for key in "${!not_run[@]}"; do
		read -ra programs <<<"${not_run[$key]}"
		((${#programs[@]} > 3)) && programs=("${#programs[@]} test programs")
		echo "skipped: ${key%% *} ${programs[*]}: ${key#* }"
	done | sort
}

# The functions below share tally's local variables.

begin_program()
{
	program=${1#*selftests/}
	plan='' results=0 report=''
	passed_before=$passed failed_before=${#failures[@]} skipped_before=${#skips[@]}
	held=()
}

# Shows what has been printed since the last result, which explains a failure.
record_failure()
{
	failures+=("$place $1")
	if [[ ! $verbose ]] && ((${#held[@]})); then
		printf '    %s\n' "${held[@]}"
	fi
	held=()
}

# record_result NOT NAME DIRECTIVE
record_result()
{
	results=$((results + 1))
	if [[ $1 || ${3^^} == XPASS* ]]; then
		record_failure "$program: $2"
	elif [[ $report ]]; then
		record_failure "$program: $2: a sanitizer's report"
	elif [[ ${3^^} == SKIP* ]]; then
		skips+=("$place $program: $2:${3:4}")
	else
		passed=$((passed + 1))
	fi
	held=() report=''
}

# end_program STATUS SECONDS
end_program()
{
	local status=$1 problem='' verdict=ok

	if [[ $status == lost ]]; then
		problem="never finished"
	elif ((status == 124)); then
		problem="timed out"
	elif ((status > 128)); then
		problem="killed by signal $((status - 128))"
	elif [[ $report ]]; then
		problem="a sanitizer's report"
	elif ((results == 0 && ${plan:-0} == 0 && status == 4)); then
		record_result '' all "SKIP ${held[*]: -1}"
	elif [[ $program == *.sh && ! $plan ]] && ((results == 0 && status == 0)); then
		record_result '' all ''
	elif ((status && ${#failures[@]} == failed_before)); then
		problem="exit status $status"
	elif ((results == 0 || results != ${plan:-0})); then
		problem="$results results for a plan of ${plan:-none}"
	fi
	[[ $problem ]] && record_failure "$program: $problem"

	((${#failures[@]} > failed_before)) && verdict=FAIL
	printf '%s%-4s %-12s %-46s %3d passed, %d failed, %d skipped (%d s)\n' "${verbose:+# }" \
		"$verdict" "$place" "$program" $((passed - passed_before)) \
		$((${#failures[@]} - failed_before)) $((${#skips[@]} - skipped_before)) "$2"
	program='' held=()
}

read_line()
{
	local line=$1

	if [[ $verbose ]]; then
		printf '%s\n' "$line"
	fi
	held+=("$line")
	if [[ ! $program ]]; then
		return
	elif [[ $line =~ $SANITIZER_REPORT ]]; then
		report=1
	elif [[ $line =~ ^1\.\.([0-9]+) ]]; then
		plan=${BASH_REMATCH[1]}
	elif [[ $line =~ $TAP_RESULT ]]; then
		record_result "${BASH_REMATCH[1]}" "${BASH_REMATCH[5]}" "${BASH_REMATCH[7]}"
	fi
}

# tally PLACE COMMAND... runs a command that runs run-programs.
tally()
{
	local place=$1 verbose='' program='' held=() line words last
	local plan results report passed_before failed_before skipped_before

	shift
	[[ ${HBUF_V-} == 1 ]] && verbose=1
	# A test's stray child may hold the pipe open, so stop at the last mark.
	while IFS= read -r line; do
		case $line in
		"") ;;
		"#hbuf: begin "*)
			begin_program "${line#* begin }"
			;;
		"#hbuf: end "*)
			read -ra words <<<"$line"
			end_program "${words[2]}" "${words[3]}"
			;;
		"#hbuf: done "*)
			[[ $program ]] && end_program lost 0
			[[ $line == *" 0" ]] || record_failure "the run failed: ${last-}"
			return 0
			;;
		*)
			read_line "$line"
			last=${line#hbuf: }
			;;
		esac
	done < <(
		set +e
		"$@" 2>&1
		printf '\n#hbuf: done %d\n' $?
	)
	record_failure "the run was cut short"
}

# Prints the totals, and fails if any test did.
summarize()
{
	((${#skips[@]})) && printf 'skipped: %s\n' "${skips[@]}"
	show_not_run
	((${#failures[@]})) && printf 'FAILED: %s\n' "${failures[@]}"
	echo "$passed passed, ${#failures[@]} failed, $((${#skips[@]} + not_run_count)) skipped"
	((${#failures[@]} == 0))
}
