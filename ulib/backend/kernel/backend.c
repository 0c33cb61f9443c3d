// SPDX-License-Identifier: MIT
/* The back end that talks to the module. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/backend.h"
#include "base/address.h"

int hbl_ioctl(int fd, unsigned int cmd, void *args)
{
	int ret = ioctl(fd, cmd, args);

	return ret < 0 ? -errno : ret;
}

static int kernel_call(struct hbl_link *link, unsigned int cmd, void *args)
{
	return hbl_ioctl(link->fd, cmd, args);
}

static int kernel_map(struct hbl_link *link, unsigned int kind, uint32_t id, uint64_t size,
		      bool writable, void **map)
{
	void *place = NULL, *mapped;
	int ret;

	if (kind == HBUF_MMAP_DATA) {
		place = hbl_reserve_aligned(size);
		if (!place)
			return hbl_address_error(size);
	}
	/* The module pins what is in use, so a lock would add nothing. */
	mapped = hbl_map_unlocked(place, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
				  link->fd, HBUF_MMAP_OFFSET(kind, id));
	if (mapped) {
		/* For an older module, which does not see to this itself. */
		madvise(mapped, size, MADV_DONTDUMP);
		*map = mapped;
		return 0;
	}
	ret = errno == EAGAIN ? -ENOLCK : -errno;
	if (place)
		munmap(place, size);
	return ret == -ENOMEM ? hbl_address_error(size) : ret;
}

static void kernel_unmap(unsigned int kind, void *map, uint64_t size)
{
	munmap(map, size);
}

static int kernel_link(struct hbl_link *link, int fd)
{
	if (fd < 0)
		return fd;
	*link = (struct hbl_link){ .backend = &hbl_kernel_backend, .fd = fd };
	return 0;
}

static int kernel_clone(struct hbl_link *link, bool rdonly, struct hbl_link *copy)
{
	struct hbuf_ioc_object args = {
		.size = sizeof(args),
		.flags = rdonly ? HBUF_ATTACH_RDONLY : 0,
	};

	return kernel_link(copy, kernel_call(link, HBUF_IOC_CLONE, &args));
}

static void kernel_close(struct hbl_link *link)
{
	if (link->fd >= 0)
		close(link->fd);
}

const struct hbl_backend hbl_kernel_backend = {
	.call = kernel_call,
	.map = kernel_map,
	.unmap = kernel_unmap,
	.clone = kernel_clone,
	.close = kernel_close,
};

/* The device's errors are kept apart from the key file's, which have other remedies. */
int hbl_kernel_open(struct hbl_link *link)
{
	int fd = open("/dev/hbuf", O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return kernel_link(link, fd);
	if (errno == ENOENT || errno == ENXIO)
		return -ENODEV;
	return errno == EACCES ? -EPERM : -errno;
}

/* What to return when a key file's open() fails with @error. */
int hbl_key_error(int error)
{
	return error == EISDIR || error == ENXIO ? -EBADFD : error == EPERM ? -EACCES : -error;
}
