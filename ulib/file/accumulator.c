// SPDX-License-Identifier: MIT
/*
 * The accumulator gathers one run of small writes. It starts at a block's edge,
 * so when it fills it ends at one, and a long run leaves as whole blocks.
 */
#include <string.h>

#include "file/file.h"

/* What cannot be written stays, since the caller was told that it had been accepted. */
int hbl_accumulator_drain(struct hbuf_file *file)
{
	struct hbl_window *run = &file->accumulator;
	struct hbl_span span;
	int ret;

	if (run->start == run->end)
		return 0;
	span = (struct hbl_span){ hbl_window_at(run, run->start), run->end - run->start, run->start,
				  HBL_MEM_STAGING };
	ret = hbl_sieve_write(file, &span);
	run->start = span.offset;
	return ret;
}

static bool joins(const struct hbl_window *run, uint64_t offset)
{
	return run->start < run->end && run->start <= offset && offset <= run->end &&
	       offset < run->base + run->size;
}

int hbl_accumulator_write(struct hbuf_file *file, struct hbl_span *span)
{
	struct hbl_window *run = &file->accumulator;

	/* The run goes first, so that the file takes writes in the order they were made. */
	if (!hbl_window_takes(run, span->len))
		return hbl_accumulator_drain(file) ?: hbl_sieve_write(file, span);

	while (span->len) {
		size_t len;

		if (!joins(run, span->offset)) {
			int ret = hbl_accumulator_drain(file);

			if (ret)
				return ret;
			run->base = hbl_block_start(file, span->offset);
			run->start = run->end = span->offset;
		}
		len = MIN(span->len, run->base + run->size - span->offset);
		memcpy(hbl_window_at(run, span->offset), span->buf, len);
		hbl_span_advance(span, len);
		run->end = MAX(run->end, span->offset);
	}
	return 0;
}

/* The run is laid over the file's bytes, not drained, so that a full disk fails no read. */
int hbl_accumulator_read(struct hbuf_file *file, struct hbl_span *span)
{
	const struct hbl_window *run = &file->accumulator;
	const struct hbl_span whole = *span;
	int ret = hbl_sieve_read(file, span);
	uint64_t start, end;

	/* Between the file's end and a run beyond it lies a hole. */
	if (!ret && run->start < run->end && span->offset < run->end) {
		size_t len = MIN(span->len, run->end - span->offset);

		memset(span->buf, 0, len);
		hbl_span_advance(span, len);
	}

	start = MAX(whole.offset, run->start);
	end = MIN(span->offset, run->end);
	if (start < end)
		memcpy(whole.buf + (start - whole.offset), hbl_window_at(run, start), end - start);
	return ret;
}
