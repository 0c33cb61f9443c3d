/* SPDX-License-Identifier: MIT */
/* Modules, devices and physical memory, for the tests that run as root in the project's guest. */
#ifndef SELFTESTS_DEVICES_H
#define SELFTESTS_DEVICES_H

#include <linux/ioctl.h>

#include "procs.h"

/* Where tools/vm/run puts QEMU's edu device. */
#define EDU_ADDRESS "0000:00:10.0"
#define EDU_SYSFS "/sys/bus/pci/devices/" EDU_ADDRESS

/* Camera 40 uses videobuf2's vmalloc allocator, and 41 its dma-contig one. */
#define VIVID_PARAMS \
	"n_devs=2 node_types=1,1 num_inputs=1,1 input_types=0,0 vid_cap_nr=40,41 allocators=0,1"

/* Whether vivid writes the time on each frame. The setting outlives the test that made it. */
void vivid_show_text(const char *path, bool on);

/* From DRM's ABI, whose headers come only with libdrm. */
struct prime {
	uint32_t handle, flags;
	int32_t fd;
};

#define DRM_GEM_CLOSE _IOW('d', 0x09, uint64_t)
#define DRM_PRIME_HANDLE_TO_FD _IOWR('d', 0x2d, struct prime)
#define DRM_PRIME_FD_TO_HANDLE _IOWR('d', 0x2e, struct prime)

#define RECORD_LIMIT "/sys/module/hbuf/parameters/max_user_record_mib"

#define NEED_GUEST()     \
	if (!in_guest()) \
	SKIP(return, "it loads modules and takes over devices, so it runs only in the guest")

#define NEW_POOL(...) open_pool(HBUF_CREATE, &(struct hbuf_pool_params){ __VA_ARGS__ })

/* These two return 0 or a negative errno. A sample is a module from samples/kernel/. */
int load_sample(const char *name, const char *params);
int unload_module(const char *name);

/* Returns ioctl()'s result, or a negative errno. */
int try_ioctl(int fd, unsigned long cmd, void *arg);

/* The rest fail the test rather than return an error. */
void modprobe(const char *name, const char *params);
void write_text(const char *path, const char *text);
int open_device(const char *path);
void *data_of(struct hbuf_pool *pool, hbuf_handle handle);
int export_buf(struct hbuf_pool *pool, hbuf_handle handle, unsigned int flags);
uint64_t physical_address(const void *addr);

/* A memfd of @size bytes that cannot shrink; @flags are memfd_create()'s. */
int sealed_memfd(size_t size, unsigned int flags);

#endif
