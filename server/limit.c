// SPDX-License-Identifier: MIT
/*
 * The server's limits. In a full cgroup, fallocate() calls the OOM killer rather than
 * failing, so we must refuse first. All of our clients count as one user.
 */
#include <stdio.h>
#include <stdlib.h>

#include "limit.h"

#define MIN_RECORD_LIMIT (8U << 20)
#define MIN_CALL_LIMIT (16U << 20)

struct counter {
	u64 limit;
	u64 used;
};

struct hbk_user {
	struct counter data;
	struct counter records;
	struct counter calls;
};

static struct hbk_user everyone;

/* The lowest limit in the files called @name, from a cgroup up to the root of its @mount. */
static u64 lowest_limit(const char *mount, char *cgroup, const char *name)
{
	u64 lowest = U64_MAX, limit;
	char path[PATH_MAX], *slash;

	do {
		FILE *file;

		snprintf(path, sizeof(path), "%s%s/%s", mount, cgroup, name);
		file = fopen(path, "re");
		if (file && fscanf(file, "%llu", &limit) == 1)
			lowest = min(lowest, limit);
		if (file)
			fclose(file);
		slash = strrchr(cgroup, '/');
		if (slash)
			*slash = '\0';
	} while (slash);
	return lowest;
}

static u64 available_memory(void)
{
	u64 memory = (u64)sysconf(_SC_PHYS_PAGES) * PAGE_SIZE;
	FILE *cgroups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX / 2], *found;

	while (cgroups && fgets(line, sizeof(line), cgroups)) {
		line[strcspn(line, "\n")] = '\0';
		found = strstr(line, ":memory:");
		if (!strncmp(line, "0::", strlen("0::")))
			memory = min(memory, lowest_limit("/sys/fs/cgroup", line + strlen("0::"),
							  "memory.max"));
		else if (found)
			memory = min(memory, lowest_limit("/sys/fs/cgroup/memory",
							  found + strlen(":memory:"),
							  "memory.limit_in_bytes"));
	}
	if (cgroups)
		fclose(cgroups);
	return memory;
}

void hbd_limits_init(u64 memory_limit)
{
	everyone.data.limit = memory_limit ?: available_memory() / 2;
	everyone.records.limit = max_t(u64, everyone.data.limit / 4, MIN_RECORD_LIMIT);
	everyone.calls.limit = max_t(u64, everyone.data.limit / 4, MIN_CALL_LIMIT);
}

static bool charge(struct counter *counter, u64 bytes, u64 limit)
{
	u64 used = READ_ONCE(counter->used);

	do {
		if (used + bytes > limit)
			return false;
	} while (!__atomic_compare_exchange_n(&counter->used, &used, used + bytes, true,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return true;
}

static void uncharge(struct counter *counter, u64 bytes)
{
	WARN_ON_ONCE(__atomic_fetch_sub(&counter->used, bytes, __ATOMIC_RELAXED) < bytes);
}

int hbd_charge_data(u64 bytes)
{
	return charge(&everyone.data, bytes, everyone.data.limit) ? 0 : -ENOBUFS;
}

void hbd_uncharge_data(u64 bytes)
{
	uncharge(&everyone.data, bytes);
}

/* Calls are how records get released, so they must go on when no more can be made. */
int hbd_charge_call(size_t bytes)
{
	return charge(&everyone.calls, bytes, everyone.calls.limit) ? 0 : -ETOOMANYREFS;
}

void hbd_uncharge_call(size_t bytes)
{
	uncharge(&everyone.calls, bytes);
}

/* EMFILE would blame the client's own table. */
int hbd_shortage(void)
{
	return errno == EMFILE || errno == ENFILE ? -ENFILE : -ENOMEM;
}

struct hbk_user *hbk_user_get(void)
{
	return &everyone;
}

void hbk_user_put(struct hbk_user *user)
{
}

int hbk_user_charge(struct hbk_user *user, size_t bytes, enum hbk_allowance allowance)
{
	u64 limit = user->records.limit / HBK_ALLOW_WRITER * allowance;

	return charge(&user->records, bytes, limit) ? 0 : -ETOOMANYREFS;
}

void hbk_user_uncharge(struct hbk_user *user, size_t bytes)
{
	uncharge(&user->records, bytes);
}

void *hbk_kvmalloc(size_t size, gfp_t gfp)
{
	return kvmalloc(size, gfp);
}
