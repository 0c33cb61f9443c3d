# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Runs lists of test programs side by side, and reports on them one after the
# other. Source common.sh and tally.sh first.

job_places=() job_logs=() job_commands=()

# add_job PLACE LOG COMMAND... queues a command that runs run-programs. Another run in
# this checkout may take the name LOG, so the job and its tally use one of their own.
add_job()
{
	local place=$1 log=$2.$$

	shift 2
	job_places+=("$place")
	job_logs+=("$log")
	job_commands+=("${*@Q} >>${log@Q} 2>&1 </dev/null; printf '\n#hbuf: done %d\n' \$? >>${log@Q}")
}

# The tally stops at a job's last mark, so getting to the end means there was none.
follow_job()
{
	tail -c +1 -f -s 0.2 --pid "$scheduler" "$1"
	return 1
}

# run_jobs COUNT runs that many at a time, in the order in which they were added.
run_jobs()
{
	local scheduler log i

	((${#job_commands[@]})) || return 0
	for log in "${job_logs[@]}"; do
		rm -f "$log"
		: >"$log"
		ln -f "$log" "${log%.*}"
	done
	# The shell would have a background command ignore Ctrl-C.
	printf '%s\0' "${job_commands[@]}" |
		env --default-signal=INT,QUIT xargs -0 -n 1 -P "$1" bash -c &
	scheduler=$!
	for i in "${!job_logs[@]}"; do
		tally "${job_places[i]}" follow_job "${job_logs[i]}"
	done
	wait "$scheduler"
	for log in "${job_logs[@]}"; do
		ln -f "$log" "${log%.*}"
		rm "$log"
	done
}
