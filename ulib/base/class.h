/* SPDX-License-Identifier: MIT */
/*
 * The sizes that threads cache. They step by 64 bytes up to 1 KiB and then by an
 * eighth of a power of two, so rounding up wastes at most 12.5%. Beyond 1 MiB
 * that would be too much in bytes, and a buffer is cached by its exact size.
 */
#ifndef HBL_CLASS_H
#define HBL_CLASS_H

#include <stdint.h>

#define HBL_CLASSES 96
#define HBL_CLASS_MAX (1U << 20)

/* The kernel rounds to these classes up to here, and to whole units beyond. */
#define HBL_SMALL_MAX (32U << 10)
#define HBL_UNIT 4096U

/* @size is from 1 to HBL_CLASS_MAX. */
static inline unsigned int hbl_class_of(uint32_t size)
{
	unsigned int shift = 28 - __builtin_clz((size - 1) | 512);

	return (shift - 6) * 8 + ((size - 1) >> shift);
}

static inline uint32_t hbl_class_size(unsigned int class)
{
	return class < 8 ? (class + 1) * 64 : (class % 8 + 9) << (class / 8 + 5);
}

#endif
