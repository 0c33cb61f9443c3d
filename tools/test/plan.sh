# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the script that sources this file has the settings
#
# Decides which test runs where. A part of tools/test/run, whose suite, quick and limit
# it reads. It queues the jobs, and adds what they need to groups, targets and modules.

# The slowest comes first, so that the others fill the time beside it.
ALL_PLACES=(debug "$DEFAULT_KERNEL" newest 32bit "${KERNELS[@]}" arm64 rt native)

# A kernel's tests are dealt out to this many guests, whatever JOBS is, so that
# a test always has the same neighbours.
SHARES=2

# All that a quick run tries on the other architectures and on rt.
BRIEF_PORTABLE='api/(abi/.*|(alloc/cache_race|channels/channels|lanes/lanes|pool/pool)_test\.c)'
BRIEF="$BRIEF_PORTABLE|kernel/(abi/abi|channels/poll_death|dma/dma_driver|io/uring"
BRIEF+='|memory/mappings)_test\.c'

# For each list of package groups, why the host cannot have it, or nothing if it has.
declare -A lacking=()

# declared LABEL SOURCE prints what follows the label in a comment such as
# "Machines: plain iommu".
declared()
{
	sed -n "s/^[ *#/]*$1: //p" "$2"
}

# runs_on MACHINE SOURCE
runs_on()
{
	local machines

	read -ra machines < <(declared Machines "$2") || machines=(plain)
	is_one_of "$1" "${machines[@]}"
}

# Sets sources to the suite's tests.
select_tests()
{
	local source name suites=()

	sources=()
	for source in selftests/{core,api/*,models,plugin,python,gstreamer,ports,server,kernel/*,compat,runner}/*_test.{c,sh}; do
		name=${source##*/}
		suites+=("${name%%_*}")
		[[ ! $suite || $name == "$suite"_* ]] && sources+=("$source")
	done
	((${#sources[@]})) || die "unknown SUITE '$suite'; choose one of:" \
		"$(printf '%s\n' "${suites[@]}" | sort -u | xargs)"
}

# find_obstacle SOURCE sets reason to why that test cannot run in this place, or to nothing.
find_obstacle()
{
	local needs words

	reason=${no_guests:-$(declared "Not on $place" "$1")}
	needs=$(declared Packages "$1")
	[[ ! $reason && $needs ]] || return 0
	if [[ ! -v lacking[$needs] ]]; then
		read -ra words <<<"$needs"
		# After one refusal, do not ask for a password again.
		lacking[$needs]=$(attempt "$TOOLS/build/need-packages" "${words[@]}") ||
			export HBUF_INSTALL=0
	fi
	reason=${lacking[$needs]}
}

# pick TREE REGEX [MACHINE] sets programs to the tests whose paths under
# selftests/ match, as built in that tree. It counts those that cannot run as skipped.
pick()
{
	local source words again reason

	programs=()
	for source in "${sources[@]}"; do
		[[ ${source#selftests/} =~ ^($2)$ ]] || continue
		[[ ! ${3-} ]] || runs_on "$3" "$source" || continue
		[[ $quick == 1 && $(declared "Heavy\( on $place\)\?" "$source") ]] && continue
		find_obstacle "$source"
		if [[ $reason ]]; then
			skip_program "$place" "${source%.c}" "$reason"
			continue
		fi
		read -ra words < <(declared Builds "$source") || words=()
		[[ $1 == build/arm64-guest ]] && words=("${words[@]/%/-arm64}")
		targets+=("${words[@]}")
		again=$(declared Again "$source")
		[[ $quick == 1 ]] && again=''
		if [[ $source == *.c ]]; then
			source=$1/${source%.c}
			targets+=("$source")
		fi
		programs+=("$source" ${again:+"$source+$again"})
	done
}

PORTABLE='api/.*'
HOST_SCRIPTS='(models|plugin|python|ports)/.*|runner/(harness|hosts)_.*|compat/compat_embedded_.*'
WITHOUT_MODULE="$PORTABLE|core/.*"
WITH_MODULE="$PORTABLE|(kernel|gstreamer)/.*|ports/hdf5_.*|compat/compat_(shared|static)_.*"

# plan_host PLACE [WRAPPER...] gives run-programs the options that its caller has set, if any.
plan_host()
{
	((${#programs[@]})) || return 0
	add_job "$1" "$BUILD/logs/$1.log" "${@:2}" \
		"$TOOLS/test/run-programs" "${options[@]}" "$limit" "${programs[@]}"
}

plan_sanitizers()
{
	local options=(--without shared)

	export -f sanitized
	pick build/asan "$WITHOUT_MODULE|$HOST_SCRIPTS"
	plan_host asan sanitized
	pick build/tsan '(api|core)/(.*[/_])?threads_test\.c'
	plan_host tsan sanitized
}

# Each call takes two context switches, so long loops are shortened.
plan_server()
{
	local options=(--without embedded) shared
	local run=(bin/hbufctl run --mode 666 -- env HBUF_SLOWDOWN=10)

	export -f sanitized
	targets+=(build/{asan,tsan}/bin/hbufctl)
	shared=$(cd selftests && grep -l 'Server: too' kernel/*/*_test.* | paste -sd '|')
	pick build/asan "$PORTABLE|(server|gstreamer)/.*"
	plan_host server sanitized "build/asan/${run[0]}" "${run[@]:1}"
	# These trace or confine themselves, which ASan does not allow, so only the server has it.
	pick build "$shared"
	plan_host server-procs sanitized "build/asan/${run[0]}" "${run[@]:1}"
	# TSan in a client cannot see that the server has ordered two threads' use of a buffer.
	pick build 'api/(.*[/_])?threads_test\.c|kernel/(channels/poll|scenarios/scenarios_kills)_test\.c'
	local plain=("${programs[@]}")
	pick build/tsan 'server/.*_threads_test\.c'
	programs+=("${plain[@]}")
	plan_host server-tsan sanitized "build/tsan/${run[0]}" "${run[@]:1}"
}

# The library, with the core inside it, on an emulated CPU with 64 KiB pages. There, QEMU 7.2
# cannot store a forked child's thread id in the tail of the loader's last page, which breaks
# priority-inheriting locks. A large TLS area gets a mapping of its own instead.
plan_arm64_64k()
{
	groups+=(arm64)
	targets+=(build/arm64/lib/libhbuf.so)
	if [[ $quick == 1 ]]; then
		pick build/arm64 "$BRIEF_PORTABLE"
	else
		modules+=(arm64-64k)
		pick build/arm64 "$WITHOUT_MODULE"
	fi
	((${#programs[@]})) || return 0
	add_job arm64-64k "$BUILD/logs/arm64-64k.log" \
		env HBUF_SLOWDOWN="$ARM64_SLOWDOWN" QEMU_PAGESIZE=65536 \
		GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536 \
		"$TOOLS/test/run-programs" --under 'qemu-aarch64 -L /usr/aarch64-linux-gnu' \
		--without shared "$limit" "${programs[@]}"
}

# add_guest PLACE LOG_NAME KERNEL MACHINE PROGRAM...
add_guest()
{
	local options=() settings=()

	(($# > 4)) || return 0
	# The embedded back end is slow under emulation, and 'native' has tried this build of it.
	[[ $1 =~ ^(32bit|arm64|gcov) ]] || options=(--without embedded)
	[[ $quick == 1 && $3 != debug ]] && settings=(env HBUF_SLOWDOWN=4)
	groups+=(module vm)
	is_one_of "$3" "${modules[@]}" || modules+=("$3")
	add_job "$1" "$BUILD/logs/$2.log" \
		env HBUF_KERNEL="$3" HBUF_MACHINE="$4" HBUF_TIMEOUT=$((limit * 4)) \
		"$TOOLS/vm/run" "${settings[@]}" "${wrapper[@]}" \
		"$TOOLS/test/run-programs" "${options[@]}" "$limit" "${@:5}"
}

# plan_guests PLACE KERNEL TREE REGEX [WRAPPER...]
plan_guests()
{
	local place=$1 kernel=$2 tree=$3 regex=$4 wrapper=("${@:5}") first i share

	# The core is the same on every kernel. What lies around it is not.
	[[ $quick == 1 && $place != gcov ]] && regex="$BRIEF_PORTABLE|kernel/.*"
	pick "$tree" "$regex" plain
	for ((first = 0; first < SHARES; first++)); do
		share=()
		for ((i = first; i < ${#programs[@]}; i += SHARES)); do
			share+=("${programs[i]}")
		done
		add_guest "$place" "$place-$((first + 1))" "$kernel" plain "${share[@]}"
	done
	pick "$tree" "$regex" iommu
	add_guest "$place-iommu" "$place-iommu" "$kernel" iommu "${programs[@]}"
}

# plan_brief_or_whole PLACE KERNEL TREE REGEX
plan_brief_or_whole()
{
	local wrapper=()

	if [[ $quick == 1 ]]; then
		pick "$3" "$BRIEF" plain
		add_guest "$1" "$1-1" "$2" plain "${programs[@]}"
	else
		plan_guests "$@"
	fi
}

plan_place()
{
	case $1 in
	native)
		quick='' plan_sanitizers
		quick='' plan_server
		;;
	server)
		quick='' plan_server
		;;
	host)
		[[ -e /dev/hbuf ]] || die "there is no /dev/hbuf: load the module first," \
			"or use 'make test', which loads it in a guest"
		pick build "$WITH_MODULE"
		plan_host host
		;;
	arm64)
		[[ $quick == 1 ]] || targets+=(programs-arm64)
		plan_brief_or_whole arm64 arm64 build/arm64-guest "$WITH_MODULE"
		place=arm64-64k plan_arm64_64k
		;;
	arm64-64k)
		plan_arm64_64k
		;;
	rt)
		plan_brief_or_whole rt rt build "$WITH_MODULE"
		;;
	32bit)
		groups+=(32bit)
		plan_brief_or_whole 32bit "$DEFAULT_KERNEL" build/32bit "$PORTABLE|kernel/.*\.c"
		;;
	gcov)
		plan_guests gcov "$DEFAULT_KERNEL" build/gcov "$WITHOUT_MODULE|kernel/.*\.c" \
			"$TOOLS/test/coverage" collect
		;;
	debug)
		limit=$(seconds 900) plan_guests debug debug build "$WITH_MODULE"
		pick build 'runner/runner_debug_test\.sh'
		limit=$(seconds 900) plan_host checkers
		;;
	*)
		check_kernel "$1" 32bit arm64-64k native server host all
		# In a quick run, the first plain kernel alone gets the heavy tests.
		[[ $runner_kernel ]] || local quick=''
		plan_guests "$(kernel_label "$1")" "$1" build "$WITH_MODULE"
		runner_kernel=$1
		;;
	esac
}

# A kernel that was asked for must run. Only the default one may be skipped.
plan()
{
	local places place runner_kernel='' guest_obstacle='' no_guests

	read -ra places <<<"${HBUF_KERNEL:-native $DEFAULT_KERNEL}"
	is_one_of all "${places[@]}" && places=("${ALL_PLACES[@]}")
	if [[ ! ${HBUF_KERNEL-} ]] && ! guest_obstacle=$(attempt "$TOOLS/vm/run" --prepare); then
		say "skipping the guests' tests: $guest_obstacle"
		export HBUF_INSTALL=0
	fi
	mapfile -t places < <(printf '%s\n' "${places[@]}" | awk '!seen[$0]++')
	for place in "${places[@]}"; do
		no_guests=$guest_obstacle
		[[ $place == native ]] && no_guests=''
		plan_place "$place"
	done
	if [[ $runner_kernel ]]; then
		pick build 'runner/runner_test\.sh'
		plan_host runner env HBUF_KERNEL="$runner_kernel"
	fi
	((${#job_commands[@]} + not_run_count)) ||
		die "SUITE '$suite' has no tests that run with KERNEL=${HBUF_KERNEL-}"
}
