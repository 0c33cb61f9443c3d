/* SPDX-License-Identifier: MIT */
/*
 * Address space, which must cost nothing until it is used. mlockall() fills all that is
 * writable, strict overcommit charges for it, and a core dump includes it. So a range is
 * reserved with no access, and committed piece by piece. munmap() undoes everything.
 */
#ifndef HBL_ADDRESS_H
#define HBL_ADDRESS_H

#include <stddef.h>
#include <stdint.h>

/* As mmap(), but it leaves RLIMIT_MEMLOCK alone, and fails with NULL. @place is NULL or ours. */
void *hbl_map_unlocked(void *place, uint64_t size, int protection, int flags, int fd,
		       uint64_t offset);

/* These return NULL on failure. This one is aligned for huge pages and for any buffer. */
void *hbl_reserve_aligned(uint64_t size);
/* For what will have holes, in which a huge page would be wasted. */
void *hbl_reserve_sparse(uint64_t size);

/* Why something that needed @size bytes of address space was refused. */
int hbl_address_error(uint64_t size);

/* These make reserved pages writable, and keep what they hold. They return 0 or -ENOMEM. */
int hbl_commit(void *start, size_t size);
/* Even under mlockall(MCL_FUTURE), pages arrive only when they are touched. */
int hbl_commit_sparse(void *start, size_t size);

/* Frees the memory, locked or not. It then reads as zero. */
void hbl_discard(void *start, size_t size);
/* Likewise, and makes it read-only, so that nothing fills it or counts it. */
void hbl_decommit(void *start, size_t size);

#endif
