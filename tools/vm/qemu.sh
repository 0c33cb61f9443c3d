# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the script that sources this file has the settings
#
# The guest's hardware and kernel command line. A part of tools/vm/run, for which
# make_qemu_command sets the array qemu.

# Sets emulator, the start of QEMU's command line. Only on Debian is QEMU in the cache.
find_qemu()
{
	local root

	emulator=("qemu-system-$arch")
	is_debian || return 0
	root=$("$TOOLS/build/cache" qemu)/root
	emulator=("$root/usr/bin/qemu-system-$arch" -L "$root/usr/share/qemu"
		-L "$root/usr/share/seabios" -L "$root/usr/lib/ipxe/qemu")
}

# QEMU 7.2 crashes a kernel that patches its code while another CPU runs, and 10.0 does not.
has_sound_threads()
{
	[[ $("${emulator[0]}" --version) =~ version\ [1-9][0-9]+\. ]]
}

# /dev/kvm can be there without the hardware, and then the guest never starts.
# Counting instructions takes emulation, in a single thread.
default_accel()
{
	if [[ ${HBUF_QEMU_ARGS-} == *-icount* ]]; then
		echo tcg,thread=single
	elif [[ $arch == x86_64 && -r /dev/kvm && -w /dev/kvm ]] &&
		grep -qwE 'vmx|svm' /proc/cpuinfo; then
		echo kvm
	elif has_sound_threads; then
		echo tcg,thread=multi
	else
		echo tcg,thread=single
	fi
}

# An emulated CPU's TSC is the host's. A guest that measures its rate while the
# host is busy can be wrong several times over, and then reports stalls. On x86,
# BogoMIPS is twice that rate in MHz.
tsc_argument()
{
	awk '$1 == "bogomips" { printf " tsc_early_khz=%d", $3 * 500; exit }' /proc/cpuinfo
}

# share TAG DIRECTORY [OPTIONS]
share()
{
	qemu+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3-}")
}

# Each board_ function sets make_qemu_command's board, and adds to its cmdline.
board_x86_64()
{
	local cpu=host

	# Emulating newer CPUs is slower. SMAP catches a stray user pointer.
	[[ $accel == kvm* ]] || cpu=Nehalem,+smep,+smap,+rdrand
	board=(-machine q35 -cpu "$cpu")
	cmdline+=" no_timer_check"
	[[ $accel == kvm* || ${HBUF_QEMU_ARGS-} == *-icount* ]] || cmdline+=$(tsc_argument)
	if [[ $machine == iommu ]]; then
		cmdline+=" intel_iommu=on"
		# The IOMMU has to come before the devices behind it.
		board+=(-machine kernel-irqchip=split -device "intel-iommu,intremap=on")
	fi
}

# This CPU has PAN, which is arm64's SMAP, but no pointer authentication or SVE to emulate.
board_aarch64()
{
	board=(-machine "virt,gic-version=3" -cpu neoverse-n1)
	if [[ $machine == iommu ]]; then
		board+=(-machine iommu=smmuv3)
	fi
}

make_qemu_command()
{
	local accel=${HBUF_ACCEL:-$(default_accel)} board node extra cmdline

	cmdline="console=${serial}0 loglevel=5 printk.time=1 printk.devkmsg=on oops=panic panic=-1"
	cmdline+=" mitigations=off cryptomgr.notests"
	"board_$arch"
	# Every report, not just the first; and no stall because the host was busy.
	[[ $kernel == debug ]] && cmdline+=" kasan_multi_shot rcupdate.rcu_cpu_stall_timeout=120"
	if [[ $machine == iommu ]]; then
		for node in 0 1; do
			board+=(-object "memory-backend-ram,id=ram$node,size=2G"
				-numa "node,memdev=ram$node,cpus=$node")
		done
	fi
	cmdline+=" ${HBUF_KERNEL_ARGS-}"

	qemu=("${emulator[@]}" -nodefaults -no-user-config -no-reboot -display none -nic none
		-accel "$accel" -smp 2 -m 4G "${board[@]}"
		-kernel "$kernel_dir/vmlinux" -initrd "$run/initramfs.cpio" -append "$cmdline"
		-serial "file:$run/console"
		-drive "if=none,id=scratch,format=raw,cache=unsafe,file=${run//,/,,}/scratch"
		-device "nvme,drive=scratch,serial=hbuf-scratch"
		-device "edu,addr=10.0,dma_mask=0xffffffffffffffff")
	share root / ,readonly=on
	share build "$(realpath "$BUILD")"
	share job "$run/shared"
	[[ $userland ]] && share userland "$userland" ,readonly=on
	[[ $interactive ]] && qemu+=(-chardev "stdio,id=shell,signal=off" -serial chardev:shell)
	read -ra extra <<<"${HBUF_QEMU_ARGS-}"
	qemu+=("${extra[@]}")
}
