/* SPDX-License-Identifier: MIT */
#ifndef HBL_ERROR_H
#define HBL_ERROR_H

/* Keeps a sentence for hbuf_error_detail(), and returns @err. */
__attribute__((cold, format(printf, 2, 3))) int hbl_fail(int err, const char *format, ...);

#endif
