// SPDX-License-Identifier: MIT
/*
 * The sieve serves small reads from one larger read. It holds only bytes that
 * the file has, and not where the file ends, so growth never makes it stale.
 */
#include <string.h>

#include "file/file.h"

static bool contains(const struct hbl_window *sieve, uint64_t offset)
{
	return hbl_window_overlaps(sieve, offset, offset + 1);
}

static int refill(struct hbuf_file *file, uint64_t offset)
{
	struct hbl_window *sieve = &file->sieve;
	uint64_t base = hbl_block_start(file, offset);
	struct hbl_span span = { sieve->data, sieve->size, base, HBL_MEM_STAGING };
	int ret = hbl_io_read(file, &span);

	sieve->base = sieve->start = base;
	sieve->end = span.offset;
	return ret;
}

int hbl_sieve_read(struct hbuf_file *file, struct hbl_span *span)
{
	struct hbl_window *sieve = &file->sieve;

	if (!hbl_window_takes(sieve, span->len))
		return hbl_align_read(file, span);

	while (span->len) {
		size_t len;

		/* A bad block that the caller never asked for must not fail the read. */
		if (!contains(sieve, span->offset) && refill(file, span->offset))
			return hbl_align_read(file, span);
		if (!contains(sieve, span->offset))
			break;
		len = MIN(span->len, sieve->end - span->offset);
		memcpy(span->buf, hbl_window_at(sieve, span->offset), len);
		hbl_span_advance(span, len);
	}
	return 0;
}

void hbl_sieve_forget(struct hbuf_file *file, uint64_t start, uint64_t end)
{
	if (hbl_window_overlaps(&file->sieve, start, end))
		file->sieve.end = file->sieve.start;
}

/* Forgetting, unlike patching, is right even if the write fails halfway. */
int hbl_sieve_write(struct hbuf_file *file, struct hbl_span *span)
{
	hbl_sieve_forget(file, span->offset, span->offset + span->len);
	return hbl_align_write(file, span);
}
