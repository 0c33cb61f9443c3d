/* SPDX-License-Identifier: MIT */
/* The project's version. The packages and the manual take theirs from here. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Version
 *
 * These give the version of the headers that a program is compiled with. To need 1.2.0
 * or later, test ``#if HBUF_VERSION >= 10200``.
 */
#define HBUF_VERSION_MAJOR 1
#define HBUF_VERSION_MINOR 0
#define HBUF_VERSION_PATCH 0
#define HBUF_VERSION (HBUF_VERSION_MAJOR * 10000 + HBUF_VERSION_MINOR * 100 + HBUF_VERSION_PATCH)
