/* SPDX-License-Identifier: MIT */
/*
 * For the tests that pin an ABI. Their figures are written out, and must never change: a
 * program built against an older header depends on each. New ones are only ever added,
 * at the end of a struct that may grow or in place of what it reserved.
 */
#ifndef SELFTESTS_LAYOUT_H
#define SELFTESTS_LAYOUT_H

#include "backends.h"

#define VALUE(name, pinned) check_eq(pinned, name, #name, __FILE__, __LINE__)

/* A struct, its size, and every field in order. They must leave no padding. */
#define LAYOUT(name, size, ...)                                                             \
	do {                                                                                \
		typedef struct name pinned_type;                                            \
		check_eq(size, sizeof(struct name), #name, __FILE__, __LINE__);             \
		check_fields((struct field[]){ __VA_ARGS__, { .pinned = size } }, __FILE__, \
			     __LINE__);                                                     \
	} while (0)

/* clang-format off */
#define AT(name, pinned) \
	{ #name, offsetof(pinned_type, name), sizeof(((pinned_type *)0)->name), pinned }
#define FLEXIBLE_AT(name, pinned) { #name, offsetof(pinned_type, name), 0, pinned }
/* clang-format on */

struct field {
	const char *name;
	size_t offset, size, pinned;
};

static inline void check_fields(const struct field *field, const char *file, int line)
{
	check_eq(0, field->offset, "the first offset", file, line);
	for (; field->name; field++) {
		check_eq(field->pinned, field->offset, field->name, file, line);
		check_eq(field[1].pinned - field->pinned, field->size, field->name, file, line);
	}
}

#endif
