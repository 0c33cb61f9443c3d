// SPDX-License-Identifier: MIT
/* Frames, between struct hbuf_frame and the format in Documentation/reference/formats.rst. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "buffer/describe.h"
#include "client/explain.h"
#include "frame/format.h"

#define FRAME_MAGIC HBUF_FOURCC('H', 'B', 'F', 'R')
#define FRAME_VERSION 1

/* The planes' buffers, and the fence. */
#define MAX_PARTS (HBUF_FRAME_PLANES + 1)

/* Attachments go by their places, from 1, so that a frame survives being recorded. */
struct stored_frame {
	uint32_t magic;
	uint16_t version;
	uint16_t size;
	uint32_t fourcc, width, height, nr_planes;
	uint64_t modifier;
	uint64_t captured, pts, dts, duration;
	uint32_t fence;
	uint32_t user_type, user_len;
	uint32_t reserved;
	struct {
		uint32_t attachment, stride;
		uint64_t offset, size;
	} planes[HBUF_FRAME_PLANES];
};

_Static_assert(sizeof(struct stored_frame) == 176, "the format is fixed");

static int check_nr_planes(uint32_t nr_planes)
{
	if (nr_planes <= HBUF_FRAME_PLANES)
		return 0;
	return hbl_fail(-EBADMSG, "The frame has %u planes, and the most is %u.", nr_planes,
			HBUF_FRAME_PLANES);
}

/* @parts has the buffer of each plane, and then the fence if there is one. Fills in the rest. */
static int check_and_resolve(struct hbuf_frame *frame, const struct hbuf_buffer_info *parts,
			     bool has_fence)
{
	const struct hbuf_buffer_info *fence = &parts[frame->nr_planes];

	for (uint32_t nr = 0; nr < frame->nr_planes; nr++) {
		struct hbuf_plane *plane = &frame->planes[nr];

		if (parts[nr].kind == HBUF_BUFFER_FENCE)
			return hbl_fail(-EBADMSG, "Plane %u is in a fence, not in a buffer.", nr);
		if (plane->offset > parts[nr].len || plane->size > parts[nr].len - plane->offset)
			return hbl_fail(-EBADMSG,
					"Plane %u has %" PRIu64 " bytes from offset %" PRIu64
					", but its buffer has %" PRIu64 ".",
					nr, plane->size, plane->offset, parts[nr].len);
		plane->handle = parts[nr].handle;
		plane->data = parts[nr].data ? (char *)parts[nr].data + plane->offset : NULL;
	}

	/* An empty buffer stands for a fence that had signalled when the frame was recorded. */
	if (has_fence && fence->len)
		return hbl_fail(-EBADMSG, "The frame's fence is a buffer, not a sync_file.");
	frame->fence = has_fence && fence->kind == HBUF_BUFFER_FENCE ? fence->handle : 0;
	return hbl_check_geometry(frame);
}

static int describe_parts(struct hbuf_pool *pool, struct hbuf_op *ops, unsigned int count,
			  struct hbuf_buffer_info *parts)
{
	return count ? hbl_describe(pool, ops, parts, count) : 0;
}

/* Most frames lie in the pool and have no fence, and so need no system call. */
static bool look_up_planes(struct hbuf_pool *pool, const struct hbuf_frame *frame,
			   struct hbuf_buffer_info *parts)
{
	for (uint32_t nr = 0; nr < frame->nr_planes; nr++) {
		size_t len;

		parts[nr].handle = frame->planes[nr].handle;
		/* Only the kernel can tell an import from an empty buffer. */
		if (hbuf_lookup(pool, parts[nr].handle, &parts[nr].data, &len) || !len)
			return false;
		parts[nr].len = len;
	}
	return !frame->fence;
}

static int check_to_write(struct hbuf_pool *pool, struct hbuf_frame *frame)
{
	struct hbuf_buffer_info parts[MAX_PARTS] = {};
	struct hbuf_op ops[MAX_PARTS];
	unsigned int count = 0;
	int ret;

	for (; count < frame->nr_planes; count++) {
		if (frame->planes[count].spare)
			return -EINVAL;
		ops[count] = hbl_describe_op(frame->planes[count].handle, 0);
	}
	if (frame->fence)
		ops[count++] = hbl_describe_op(frame->fence, 0);
	ret = look_up_planes(pool, frame, parts) ? 0 : describe_parts(pool, ops, count, parts);
	if (ret)
		return ret;

	for (uint32_t nr = 0; nr < frame->nr_planes; nr++)
		if (!frame->planes[nr].size && frame->planes[nr].offset <= parts[nr].len)
			frame->planes[nr].size = parts[nr].len - frame->planes[nr].offset;
	return check_and_resolve(frame, parts, frame->fence);
}

/* Attaches the frame's buffers, each once, and notes their places in @stored. */
static int attach_parts(struct hbuf_pool *pool, void *buf, const struct hbuf_frame *frame,
			unsigned int flags, struct stored_frame *stored)
{
	int place = frame->fence ? hbuf_attach(pool, buf, frame->fence, 0) : 0;

	if (place < 0)
		return place;
	stored->fence = frame->fence ? place + 1 : 0;
	for (uint32_t nr = 0; nr < frame->nr_planes; nr++) {
		const struct hbuf_plane *plane = &frame->planes[nr];
		uint32_t first = 0;

		while (frame->planes[first].handle != plane->handle)
			first++;
		place = first < nr ? (int)stored->planes[first].attachment - 1 :
				     hbuf_attach(pool, buf, plane->handle, flags);
		if (place < 0)
			return place;
		stored->planes[nr].attachment = place + 1;
		stored->planes[nr].stride = plane->stride;
		stored->planes[nr].offset = plane->offset;
		stored->planes[nr].size = plane->size;
	}
	return 0;
}

static int write_checked(struct hbuf_pool *pool, void *buf, const struct hbuf_frame *frame,
			 unsigned int flags)
{
	struct stored_frame stored = {
		.magic = FRAME_MAGIC,
		.version = FRAME_VERSION,
		.size = sizeof(stored),
		.fourcc = frame->fourcc,
		.width = frame->width,
		.height = frame->height,
		.nr_planes = frame->nr_planes,
		.modifier = frame->modifier,
		.captured = frame->captured,
		.pts = frame->pts,
		.dts = frame->dts,
		.duration = frame->duration,
		.user_type = frame->user_type,
		.user_len = frame->user_len,
	};
	int ret = attach_parts(pool, buf, frame, flags, &stored);

	if (ret)
		return ret;
	memcpy(buf, &stored, sizeof(stored));
	if (frame->user_len)
		memcpy(buf + sizeof(stored), frame->user, frame->user_len);
	return 0;
}

static int write_frame(struct hbuf_pool *pool, struct hbuf_frame *frame, unsigned int flags,
		       struct hbuf_msg *msg, uint64_t deadline)
{
	uint32_t len = sizeof(struct stored_frame) + frame->user_len;
	void *buf = NULL;
	int ret;

	ret = check_nr_planes(frame->nr_planes) ?: check_to_write(pool, frame);
	ret = ret ?: hbuf_alloc_wait(pool, len, &buf, deadline);
	ret = ret ?: write_checked(pool, buf, frame, flags);
	if (ret)
		hbuf_free(pool, buf);
	else
		*msg = (struct hbuf_msg){ .data = buf, .len = len };
	return ret;
}

int hbuf_frame_write(struct hbuf_pool *pool, const struct hbuf_frame *frame, unsigned int flags,
		     struct hbuf_msg *msg, uint64_t deadline)
{
	struct hbuf_frame copy = *frame;

	if ((flags & ~HBUF_MSG_LEND) || !hbl_reserved_ok(frame) ||
	    (frame->user_len && !frame->user))
		return -EINVAL;
	if (frame->user_len > HBUF_MAX_SEGMENT_SIZE)
		return hbl_explain_alloc(pool, frame->user_len, -EFBIG);
	return HBL_ENTERED(pool, write_frame(pool, &copy, flags, msg, deadline));
}

/* Any writable client can change the message, so its header is read once. */
static int read_header(const struct hbuf_msg *msg, struct stored_frame *stored)
{
	memcpy(stored, msg->data, msg->len < sizeof(*stored) ? msg->len : sizeof(*stored));
	if (stored->magic != FRAME_MAGIC)
		return hbl_fail(-EBADMSG, "The message, of %u bytes, is not a frame.", msg->len);
	if (stored->version > FRAME_VERSION)
		return hbl_fail(-EPROTONOSUPPORT,
				"The frame is of version %u, and this library reads version %u.",
				stored->version, FRAME_VERSION);
	if (!stored->version || stored->size < sizeof(*stored) || stored->size > msg->len ||
	    stored->user_len > msg->len - stored->size)
		return hbl_fail(-EBADMSG, "The frame is damaged, or cut short at %u bytes.",
				msg->len);
	return check_nr_planes(stored->nr_planes);
}

static int describe_attached(struct hbuf_pool *pool, hbuf_handle handle,
			     const struct stored_frame *stored, struct hbuf_buffer_info *parts)
{
	struct hbuf_op ops[MAX_PARTS];
	unsigned int count = 0;
	int ret;

	/* No attachment has the place 0, which the kernel would take for the frame itself. */
	for (; count < stored->nr_planes; count++)
		ops[count] = hbl_describe_op(handle,
					     stored->planes[count].attachment ?: UINT32_MAX);
	if (stored->fence)
		ops[count++] = hbl_describe_op(handle, stored->fence);
	ret = describe_parts(pool, ops, count, parts);
	return ret == -ENOENT ? hbl_fail(-EBADMSG, "The frame lacks an attachment that it names.") :
				ret;
}

int hbuf_frame_read(struct hbuf_pool *pool, const struct hbuf_msg *msg, struct hbuf_frame *frame)
{
	struct hbuf_buffer_info parts[MAX_PARTS] = {};
	struct stored_frame stored = {};
	struct hbuf_frame result;
	int ret;

	ret = msg->data ? read_header(msg, &stored) :
			  hbl_fail(-EBADMSG, "An import is not a frame.");
	ret = ret ?: describe_attached(pool, msg->handle, &stored, parts);
	if (ret)
		return ret;
	result = (struct hbuf_frame){
		.fourcc = stored.fourcc,
		.width = stored.width,
		.height = stored.height,
		.nr_planes = stored.nr_planes,
		.modifier = stored.modifier,
		.captured = stored.captured,
		.pts = stored.pts,
		.dts = stored.dts,
		.duration = stored.duration,
		.user = stored.user_len ? msg->data + stored.size : NULL,
		.user_len = stored.user_len,
		.user_type = stored.user_type,
	};
	for (uint32_t nr = 0; nr < stored.nr_planes; nr++) {
		result.planes[nr].stride = stored.planes[nr].stride;
		result.planes[nr].offset = stored.planes[nr].offset;
		result.planes[nr].size = stored.planes[nr].size;
	}
	ret = check_and_resolve(&result, parts, stored.fence);
	if (!ret)
		*frame = result;
	return ret;
}
