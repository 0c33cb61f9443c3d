// SPDX-License-Identifier: MIT
/* What is common to the back ends whose clients are descriptors. */
#include <errno.h>
#include <sys/mman.h>

#include "backend/backend.h"
#include "base/address.h"

int hbl_map_file(int fd, uint64_t offset, unsigned int kind, uint64_t size, bool writable,
		 void **map)
{
	void *place = NULL, *mapped;
	int ret;

	if (kind == HBUF_MMAP_DATA) {
		place = hbl_reserve_aligned(size);
		if (!place)
			return hbl_address_error(size);
	}
	/* A lock would fill what the pool has yet to commit. */
	mapped = hbl_map_unlocked(place, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
				  fd, offset);
	if (mapped) {
		/* So would a core dump. */
		madvise(mapped, size, MADV_DONTDUMP);
		*map = mapped;
		return 0;
	}
	ret = errno == EAGAIN ? -ENOLCK : -errno;
	if (place)
		munmap(place, size);
	return ret == -ENOMEM ? hbl_address_error(size) : ret;
}

void hbl_unmap_file(unsigned int kind, void *map, uint64_t size)
{
	munmap(map, size);
}

int hbl_clone_file(struct hbl_link *link, bool rdonly, struct hbl_link *copy)
{
	struct hbuf_ioc_object args = {
		.size = sizeof(args),
		.flags = rdonly ? HBUF_ATTACH_RDONLY : 0,
	};
	int fd = link->backend->call(link, HBUF_IOC_CLONE, &args);

	if (fd < 0)
		return fd;
	*copy = (struct hbl_link){ .backend = link->backend, .fd = fd };
	return 0;
}

/* What to return when a key file's open() fails with @error. */
int hbl_key_error(int error)
{
	return error == EISDIR || error == ENXIO ? -EBADFD : error == EPERM ? -EACCES : -error;
}
