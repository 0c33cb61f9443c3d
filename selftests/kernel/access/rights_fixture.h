/* SPDX-License-Identifier: MIT */
/* An ordinary user with a writable and a read-only client of its own pool, on each provider. */
#ifndef SELFTESTS_RIGHTS_FIXTURE_H
#define SELFTESTS_RIGHTS_FIXTURE_H

#include <fcntl.h>

#include "helpers/devices.h"
#include "helpers/raw.h"
#include "kselftest_harness.h"

#define POOL_SIZE MiB(2)
#define USER 61001

FIXTURE(rights)
{
	char directory[PATH_MAX];
	int fd, reader;
	size_t page;
};

FIXTURE_VARIANT(rights)
{
	char provider[HBUF_MAX_PROVIDER_NAME];
	bool own_memory;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(rights, pages) { .provider = "pages" };
FIXTURE_VARIANT_ADD(rights, contig) { .provider = "contig" };
FIXTURE_VARIANT_ADD(rights, memfd) { .provider = "memfd", .own_memory = true };
/* clang-format on */

FIXTURE_SETUP(rights)
{
	struct hbuf_ioc_attach args = { sizeof(args), HBUF_ATTACH_CREATE,
					.config.size = POOL_SIZE };

	enter_scratch(self->directory);
	if (!geteuid())
		become_user(USER, USER);
	args.key_fd = MUST(open("key", O_RDWR | O_CREAT, 0600));
	memcpy(args.config.provider, variant->provider, sizeof(variant->provider));
	if (variant->own_memory) {
		args.flags |= HBUF_ATTACH_MEMORY_FD;
		args.memory_fd = sealed_memfd(POOL_SIZE, 0);
	}
	self->fd = open_device("/dev/hbuf");
	self->reader = open_device("/dev/hbuf");
	self->page = getpagesize();
	ASSERT_EQ(0, call(self->fd, HBUF_IOC_ATTACH, &args));
	ASSERT_EQ(0, ATTACH(self->reader, .key_fd = open("key", O_RDONLY)));
}

FIXTURE_TEARDOWN_PARENT(rights)
{
	remove_scratch(self->directory);
}

static inline uint64_t pool_id(int fd)
{
	struct hbuf_ioc_info info = { .size = sizeof(info) };

	MUST(call(fd, HBUF_IOC_INFO, &info));
	return info.pool_id;
}

#define BIT(nr) (UINT64_C(1) << (nr))

#endif
