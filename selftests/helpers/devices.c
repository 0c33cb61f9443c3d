// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "devices.h"

#define VIVID_CID_OSD_TEXT_MODE 0x00f0f001
#define VIVID_OSD_ALL 0
#define VIVID_OSD_NONE 2

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_FRAME ((UINT64_C(1) << 55) - 1)

int load_sample(const char *name, const char *params)
{
	char path[PATH_MAX];
	int fd, ret;

	snprintf(path, sizeof(path), "%s/%s.ko", getenv("HBUF_MODULES") ?: ".", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	CHECK(fd >= 0);
	ret = syscall(SYS_finit_module, fd, params, 0) ? -errno : 0;
	close(fd);
	return ret;
}

int unload_module(const char *name)
{
	return syscall(SYS_delete_module, name, O_NONBLOCK) ? -errno : 0;
}

int try_ioctl(int fd, unsigned long cmd, void *arg)
{
	int ret = ioctl(fd, cmd, arg);

	return ret < 0 ? -errno : ret;
}

void modprobe(const char *name, const char *params)
{
	char command[256];

	snprintf(command, sizeof(command), "/sbin/modprobe %s %s", name, params);
	CHECK_EQ(0, reap(IN_CHILD(_exit(execl("/bin/sh", "sh", "-c", command, NULL)))));
}

void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	CHECK(fd >= 0);
	CHECK_EQ(strlen(text), write(fd, text, strlen(text)));
	close(fd);
}

int open_device(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	CHECK_EQ(0, fd < 0 ? errno : 0);
	return fd;
}

void vivid_show_text(const char *path, bool on)
{
	struct v4l2_control mode = { VIVID_CID_OSD_TEXT_MODE, on ? VIVID_OSD_ALL : VIVID_OSD_NONE };
	int fd = open_device(path);

	CHECK_EQ(0, try_ioctl(fd, VIDIOC_S_CTRL, &mode));
	close(fd);
}

void *data_of(struct hbuf_pool *pool, hbuf_handle handle)
{
	void *data;

	CHECK_EQ(0, hbuf_lookup(pool, handle, &data, NULL));
	return data;
}

int export_buf(struct hbuf_pool *pool, hbuf_handle handle, unsigned int flags)
{
	int fd = hbuf_export(pool, handle, flags);

	CHECK_EQ(0, fd < 0 ? fd : 0);
	return fd;
}

uint64_t physical_address(const void *addr)
{
	int fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t page = getpagesize(), entry;

	(void)*(const volatile char *)addr;
	CHECK(fd >= 0);
	CHECK_EQ(sizeof(entry),
		 pread(fd, &entry, sizeof(entry), (uintptr_t)addr / page * sizeof(entry)));
	close(fd);
	CHECK((entry & PAGEMAP_PRESENT) && (entry & PAGEMAP_FRAME));
	return (entry & PAGEMAP_FRAME) * page + (uintptr_t)addr % page;
}

int sealed_memfd(size_t size, unsigned int flags)
{
	int fd = memfd_create("pool", MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);

	CHECK(fd > 0);
	CHECK_EQ(0, ftruncate(fd, size));
	CHECK_EQ(0, fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
	return fd;
}
