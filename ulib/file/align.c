// SPDX-License-Identifier: MIT
/* Cutting any range into pieces that go straight, and pieces that are bounced. */
#include <string.h>

#include "file/file.h"

/* Below this, to copy a ragged range is cheaper than to give its edges requests of their own. */
#define WORTH_SPLITTING (64 << 10)

/* Returns whether the next piece of @span can go straight, and gives its length. */
static bool next_piece(const struct hbuf_file *file, const struct hbl_span *span, size_t *len)
{
	size_t lead = hbl_block_end(file, span->offset) - span->offset;
	size_t blocks = span->len > lead ? hbl_block_start(file, span->len - lead) : 0;

	if (span->memory != HBL_MEM_OTHER &&
	    !(((uintptr_t)span->buf + lead) % file->stats.mem_align) &&
	    (blocks == span->len || blocks >= WORTH_SPLITTING)) {
		*len = lead ?: blocks;
		return !lead;
	}
	*len = MIN(span->len, file->bounce_size - span->offset % file->stats.align);
	return false;
}

/* The whole blocks around @piece, in the bounce buffer. */
static struct hbl_span bounce_span(const struct hbuf_file *file, const struct hbl_span *piece)
{
	uint64_t start = hbl_block_start(file, piece->offset);
	uint64_t end = hbl_block_end(file, piece->offset + piece->len);

	return (struct hbl_span){ file->bounce, end - start, start, HBL_MEM_STAGING };
}

/* How much of @piece lies before @offset. */
static size_t reached(const struct hbl_span *piece, uint64_t offset)
{
	return offset > piece->offset ? MIN(offset - piece->offset, piece->len) : 0;
}

static int read_bounced(struct hbuf_file *file, struct hbl_span *piece)
{
	struct hbl_span blocks = bounce_span(file, piece);
	int ret = hbl_io_read(file, &blocks);
	size_t len = reached(piece, blocks.offset);

	memcpy(piece->buf, file->bounce + piece->offset % file->stats.align, len);
	hbl_span_advance(piece, len);
	return ret;
}

/* Fills in one block of @blocks from the file, with zeros past its end. */
static int fetch_block(struct hbuf_file *file, const struct hbl_span *blocks, size_t at)
{
	struct hbl_span block = *blocks;
	int ret;

	hbl_span_advance(&block, at);
	block.len = file->stats.align;
	ret = hbl_io_read(file, &block);
	memset(block.buf, 0, block.len);
	return ret;
}

static int write_bounced(struct hbuf_file *file, struct hbl_span *piece)
{
	struct hbl_span blocks = bounce_span(file, piece);
	size_t head = piece->offset - blocks.offset, last = blocks.len - file->stats.align;
	int ret = head ? fetch_block(file, &blocks, 0) : 0;

	if (!ret && head + piece->len < blocks.len && (last || !head))
		ret = fetch_block(file, &blocks, last);
	if (ret)
		return ret;

	memcpy(blocks.buf + head, piece->buf, piece->len);
	ret = hbl_io_write(file, &blocks);
	hbl_span_advance(piece, reached(piece, blocks.offset));
	return ret;
}

static int move_pieces(struct hbuf_file *file, struct hbl_span *span, bool write)
{
	while (span->len) {
		struct hbl_span piece = *span;
		int ret;

		if (next_piece(file, span, &piece.len))
			ret = write ? hbl_io_write(file, &piece) : hbl_io_read(file, &piece);
		else
			ret = write ? write_bounced(file, &piece) : read_bounced(file, &piece);
		hbl_span_advance(span, piece.offset - span->offset);
		if (ret || piece.len)
			return ret;
	}
	return 0;
}

int hbl_align_read(struct hbuf_file *file, struct hbl_span *span)
{
	return file->direct ? move_pieces(file, span, false) : hbl_io_read(file, span);
}

/*
 * A last block that the file does not fill goes through the page cache. To pad
 * it and then truncate would leave the padding there if we died in between.
 */
int hbl_align_write(struct hbuf_file *file, struct hbl_span *span)
{
	uint64_t end = span->offset + span->len;
	size_t tail = MIN(span->len, end % file->stats.align);
	int ret;

	if (!file->direct)
		return hbl_io_write(file, span);
	if (tail) {
		int64_t size = hbl_io_size(file);

		if (size < 0)
			return size;
		if (hbl_block_end(file, end) <= (uint64_t)size)
			tail = 0;
	}

	span->len -= tail;
	ret = move_pieces(file, span, true);
	span->len += tail;
	return ret || !tail ? ret : hbl_io_write_cached(file, span);
}
