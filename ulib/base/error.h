/* SPDX-License-Identifier: MIT */
#ifndef HBL_ERROR_H
#define HBL_ERROR_H

#include <stdint.h>

/* Keeps a sentence for hbuf_error_detail(), and returns @err. */
__attribute__((cold, format(printf, 2, 3))) int hbl_fail(int err, const char *format, ...);

/* For a failure that has no sentence of its own. */
void hbl_forget_failure(void);

/* The failures that several layers report. Each returns its error. */
__attribute__((cold)) int hbl_timed_out(const char *awaited);
__attribute__((cold)) int hbl_table_full(void);
__attribute__((cold)) int hbl_table_too_large(uint64_t max_entries);
__attribute__((cold)) int hbl_batch_too_large(unsigned int count);
__attribute__((cold)) int hbl_holds_too_many(void);

#endif
