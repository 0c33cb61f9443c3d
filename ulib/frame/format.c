// SPDX-License-Identifier: MIT
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "frame/format.h"

/**
 * struct layout - how some formats lie in memory
 * @codes: theirs, as text of four characters each
 * @bytes: for each plane, those of one sample; 0 beyond the last plane
 * @columns: for each plane, the pixels across that share a sample
 * @rows: likewise down
 */
struct layout {
	const char *codes;
	uint8_t bytes[3];
	uint8_t columns[3];
	uint8_t rows[3];
};

static const struct layout layouts[] = {
	{ "R8  ", { 1 }, { 1 }, { 1 } },
	{ "R16 RG16BG16", { 2 }, { 1 }, { 1 } },
	{ "RG24BG24", { 3 }, { 1 }, { 1 } },
	{ "XR24XB24RX24BX24AR24AB24RA24BA24AYUVXYUV", { 4 }, { 1 }, { 1 } },
	{ "YUYVYVYUUYVYVYUY", { 4 }, { 2 }, { 1 } },
	{ "NV12NV21", { 1, 2 }, { 1, 2 }, { 1, 2 } },
	{ "NV16NV61", { 1, 2 }, { 1, 2 }, { 1, 1 } },
	{ "NV24NV42", { 1, 2 }, { 1, 1 }, { 1, 1 } },
	{ "P010P012P016", { 2, 4 }, { 1, 2 }, { 1, 2 } },
	{ "YU12YV12", { 1, 1, 1 }, { 1, 2, 2 }, { 1, 2, 2 } },
	{ "YU16YV16", { 1, 1, 1 }, { 1, 2, 2 }, { 1, 1, 1 } },
	{ "YU24YV24", { 1, 1, 1 }, { 1, 1, 1 }, { 1, 1, 1 } },
};

/* Returns NULL if it is not listed, and otherwise sets *@code to its text. */
static const struct layout *find_layout(uint32_t fourcc, const char **code)
{
	uint32_t text = htole32(fourcc);

	for (size_t i = 0; i < sizeof(layouts) / sizeof(*layouts); i++) {
		for (const char *at = layouts[i].codes; *at; at += 4) {
			if (!memcmp(at, &text, sizeof(text))) {
				*code = at;
				return &layouts[i];
			}
		}
	}
	return NULL;
}

static int check_plane(const struct hbuf_frame *frame, const struct layout *layout, uint32_t nr)
{
	uint64_t row = (uint64_t)((frame->width - 1) / layout->columns[nr] + 1) * layout->bytes[nr];
	uint32_t last_row = (frame->height - 1) / layout->rows[nr];
	const struct hbuf_plane *plane = &frame->planes[nr];
	uint64_t needed = (uint64_t)last_row * plane->stride + row;

	if (plane->stride < row)
		return hbl_fail(-EBADMSG,
				"Plane %u has a stride of %u bytes, but a row takes %" PRIu64 ".",
				nr, plane->stride, row);
	if (plane->size < needed)
		return hbl_fail(-EBADMSG,
				"Plane %u has %" PRIu64 " bytes, but its %u rows take %" PRIu64 ".",
				nr, plane->size, last_row + 1, needed);
	return 0;
}

int hbl_check_geometry(const struct hbuf_frame *frame)
{
	const char *code = NULL;
	const struct layout *layout = frame->modifier ? NULL : find_layout(frame->fourcc, &code);
	uint32_t nr_planes;
	int ret = 0;

	if (frame->fourcc && (!frame->width || !frame->height || !frame->nr_planes))
		return hbl_fail(-EBADMSG, "The frame has %u by %u pixels in %u planes.",
				frame->width, frame->height, frame->nr_planes);
	if (!layout)
		return 0;
	nr_planes = strnlen((const char *)layout->bytes, sizeof(layout->bytes));
	if (frame->nr_planes != nr_planes)
		return hbl_fail(-EBADMSG, "The frame has %u planes, but %.4s has %u.",
				frame->nr_planes, code, nr_planes);
	for (uint32_t nr = 0; !ret && nr < nr_planes; nr++)
		ret = check_plane(frame, layout, nr);
	return ret;
}
