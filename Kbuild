# SPDX-License-Identifier: GPL-2.0-only OR MIT

obj-m := hbuf.o

hbuf-sources := $(wildcard $(addprefix $(src)/kmod/,*.c */*.c core/*/*.c))
hbuf-y := $(patsubst $(src)/%.c,%.o,$(sort $(hbuf-sources)))

# The sample modules are built only with HBUF_SAMPLES=m.
obj-$(HBUF_SAMPLES) += samples/kernel/hbuf_edu.o samples/kernel/hbuf_scatter.o
obj-$(HBUF_SAMPLES) += tools/bench/kernel/hbuf_bench_idr.o

# For the tests of devices that bounce.
obj-$(HBUF_SAMPLES) += $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/selftests/modules/hbuf_bounce.c))

# For the tests of the debug kernel's checkers.
ifdef CONFIG_KASAN
obj-$(HBUF_SAMPLES) += $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/selftests/modules/hbuf_faulty.c))
endif

ccflags-y := -I$(src)/include -I$(src)/include/uapi -I$(src)/kmod

# $(call hbuf_probe,NAME,HEADERS,REGEX) defines HBUF_HAVE_NAME for compat.h if one
# of those headers matches. The regex can span lines, and \x28 and \x29 are parentheses.
hbuf_probe = $(shell grep -Pzqs '$3' $(addprefix $(srctree)/include/linux/,$2) && \
	echo -DHBUF_HAVE_$1)
hbuf_uring := io_uring.h io_uring/cmd.h

hbuf_probes := $(call hbuf_probe,URING_CMD_H,io_uring/cmd.h,struct io_uring_cmd)
hbuf_probes += $(call hbuf_probe,URING_CMD_SQE,$(hbuf_uring),struct io_uring_cmd {[^}]*\*sqe;)
hbuf_probes += $(call hbuf_probe,URING_DONE_RES2,$(hbuf_uring),void io_uring_cmd_done\x28[^\x29]*res2)
hbuf_probes += $(call hbuf_probe,URING_DONE_FLAGS,$(hbuf_uring),void io_uring_cmd_done\x28[^\x29]*flags)
hbuf_probes += $(call hbuf_probe,VM_FLAGS_SET,mm.h,void vm_flags_set\x28)
hbuf_probes += $(call hbuf_probe,GET_FILE_ACTIVE,fs.h,get_file_active\x28)
hbuf_probes += $(call hbuf_probe,FILELOCK_H,filelock.h,struct file_lock {)
hbuf_probes += $(call hbuf_probe,FILE_LOCK_CORE,filelock.h,struct file_lock_core {)
hbuf_probes += $(call hbuf_probe,RECEIVE_FD_USER,file.h,int receive_fd\x28[^\x29]*ufd)
hbuf_probes += $(call hbuf_probe,VFS_MMAP,fs.h,int vfs_mmap\x28)
hbuf_probes += $(call hbuf_probe,SHMEM_VMA_FLAGS,shmem_fs.h,setup_with_mnt\x28[^\x29]*vma_flags_t)
hbuf_probes += $(call hbuf_probe,DMA_CAPABLE_ATTRS,dma-direct.h,bool dma_capable\x28[^\x29]*attrs)
hbuf_probes += $(call hbuf_probe,PIN_VMAS,mm.h,long pin_user_pages\x28[^\x29]*vmas)
ccflags-y += $(hbuf_probes)
