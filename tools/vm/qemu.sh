# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the script that sources this file has the settings
#
# The guest's hardware and kernel command line. A part of tools/vm/run, for which
# make_qemu_command sets the array qemu.

# /dev/kvm can be there without the hardware, and then the guest never starts.
# Counting instructions takes emulation, in a single thread.
default_accel()
{
	if [[ ${HBUF_QEMU_ARGS-} == *-icount* ]]; then
		echo tcg,thread=single
	elif [[ -r /dev/kvm && -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		echo kvm
	else
		echo tcg,thread=multi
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

make_qemu_command()
{
	local accel=${HBUF_ACCEL:-$(default_accel)} cpu=host board=() node extra cmdline

	# Emulating newer CPUs is slower. SMAP catches a stray user pointer.
	[[ $accel == kvm* ]] || cpu=Nehalem,+smep,+smap,+rdrand
	cmdline="console=ttyS0 loglevel=5 printk.time=1 printk.devkmsg=on oops=panic panic=-1"
	cmdline+=" mitigations=off no_timer_check cryptomgr.notests"
	[[ $accel == kvm* || ${HBUF_QEMU_ARGS-} == *-icount* ]] || cmdline+=$(tsc_argument)
	# Every report, not just the first; and no stall because the host was busy.
	[[ $kernel == debug ]] && cmdline+=" kasan_multi_shot rcupdate.rcu_cpu_stall_timeout=120"
	if [[ $machine == iommu ]]; then
		cmdline+=" intel_iommu=on"
		# The IOMMU has to come before the devices behind it.
		board=(-machine kernel-irqchip=split -device "intel-iommu,intremap=on")
		for node in 0 1; do
			board+=(-object "memory-backend-ram,id=ram$node,size=2G"
				-numa "node,memdev=ram$node,cpus=$node")
		done
	fi
	cmdline+=" ${HBUF_KERNEL_ARGS-}"

	qemu=("$qemu_root/usr/bin/qemu-system-x86_64" -L "$qemu_root/usr/share/qemu"
		-L "$qemu_root/usr/share/seabios" -L "$qemu_root/usr/lib/ipxe/qemu"
		-nodefaults -no-user-config -no-reboot -display none -nic none
		-machine q35 -accel "$accel" -cpu "$cpu" -smp 2 -m 4G "${board[@]}"
		-kernel "$kernel_dir/vmlinux" -initrd "$run/initramfs.cpio" -append "$cmdline"
		-serial "file:$run/console"
		-drive "if=none,id=scratch,format=raw,cache=unsafe,file=${run//,/,,}/scratch"
		-device "nvme,drive=scratch,serial=hbuf-scratch"
		-device "edu,addr=10.0,dma_mask=0xffffffffffffffff")
	share root / ,readonly=on
	share build "$(realpath "$BUILD")"
	share job "$run/shared"
	[[ $interactive ]] && qemu+=(-chardev "stdio,id=shell,signal=off" -serial chardev:shell)
	read -ra extra <<<"${HBUF_QEMU_ARGS-}"
	qemu+=("${extra[@]}")
}
