// SPDX-License-Identifier: MIT
/* The back end that talks to the module. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "backend/backend.h"

static int kernel_call(struct hbl_link *link, unsigned int cmd, void *args)
{
	int ret = ioctl(link->fd, cmd, args);

	return ret < 0 ? -errno : ret;
}

static int kernel_map(struct hbl_link *link, unsigned int kind, uint32_t id, uint64_t size,
		      bool writable, void **map)
{
	return hbl_map_file(link->fd, HBUF_MMAP_OFFSET(kind, id), kind, size, writable, map);
}

const struct hbl_backend hbl_kernel_backend = {
	.call = kernel_call,
	.map = kernel_map,
	.unmap = hbl_unmap_file,
	.clone = hbl_clone_file,
};

/* The device's errors are kept apart from the key file's, which have other remedies. */
int hbl_kernel_open(struct hbl_link *link)
{
	int fd = open("/dev/hbuf", O_RDWR | O_CLOEXEC);

	if (fd < 0 && (errno == ENOENT || errno == ENXIO))
		return -ENODEV;
	if (fd < 0)
		return errno == EACCES ? -EPERM : -errno;
	*link = (struct hbl_link){ .backend = &hbl_kernel_backend, .fd = fd };
	return 0;
}
