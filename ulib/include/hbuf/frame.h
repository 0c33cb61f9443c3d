/* SPDX-License-Identifier: MIT */
/* A description of one video frame, or of one packet of any other stream. */
#ifndef HBUF_H
#error "Include <hbuf.h> instead."
#endif

/**
 * DOC: Frames
 *
 * A frame is a small buffer that describes a picture, with the pixels and a fence attached.
 * C, Python and GStreamer all use this one format, which the manual's "Stored formats" gives.
 * Formats and modifiers have the values in Linux's drm_fourcc.h.
 *
 * Every plane is checked to lie within its buffer. For the common formats that the manual
 * lists, with the linear modifier, the size and strides are checked against the planes too.
 */
#define HBUF_FRAME_TYPE "hbuf.Frame/1" /* the type of a channel that carries frames */
#define HBUF_FRAME_PLANES 4
#define HBUF_NO_TIME UINT64_MAX

/* A format's code, as in HBUF_FOURCC('N', 'V', '1', '2'). */
#define HBUF_FOURCC(a, b, c, d) \
	((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16 | (uint32_t)(d) << 24)

/**
 * struct hbuf_plane - one plane of a frame
 * @handle: a published buffer, or an imported dma-buf. Planes may share one.
 * @offset: where the plane starts in it
 * @size: the plane's length; to write a frame, 0 stands for the rest of the buffer
 * @data: when read, the plane's first byte; NULL in a dma-buf
 * @data_as_64_bits: keeps the layout the same in 32-bit programs
 * @stride: bytes from one row to the next
 * @spare: zero
 */
struct hbuf_plane {
	hbuf_handle handle;
	uint64_t offset;
	uint64_t size;
	union {
		void *data;
		uint64_t data_as_64_bits;
	};
	uint32_t stride;
	uint32_t spare;
};

/**
 * struct hbuf_frame - what a frame says. Times are nanoseconds, or HBUF_NO_TIME.
 * @fourcc: the pixel format; 0 for bytes that are not pixels, such as a compressed packet
 * @width: in pixels
 * @height: in pixels
 * @nr_planes: how many of @planes are used
 * @modifier: how the pixels are tiled or compressed; 0 is linear
 * @planes: where they are
 * @captured: on CLOCK_MONOTONIC; 0 also means unknown
 * @pts: when to show it, from the start of its stream
 * @dts: when to decode it, likewise
 * @duration: how long to show it
 * @fence: an imported sync_file that polls readable once the pixels are ready; or 0
 * @user: data of your own, which is copied into the frame. When read, it points there.
 * @user_as_64_bits: keeps the layout the same in 32-bit programs
 * @user_len: its length
 * @user_type: any code that tells a reader what @user holds
 * @reserved: zero
 */
struct hbuf_frame {
	uint32_t fourcc;
	uint32_t width;
	uint32_t height;
	uint32_t nr_planes;
	uint64_t modifier;
	struct hbuf_plane planes[HBUF_FRAME_PLANES];
	uint64_t captured;
	uint64_t pts;
	uint64_t dts;
	uint64_t duration;
	hbuf_handle fence;
	union {
		const void *user;
		uint64_t user_as_64_bits;
	};
	uint32_t user_len;
	uint32_t user_type;
	uint64_t reserved[4];
};

/**
 * hbuf_frame_write() - make a private buffer that describes a frame, ready to be sent
 * @pool: a writable client
 * @frame: the description. Its buffers are attached, and your references stay yours.
 * @flags: HBUF_MSG_LEND lends the planes' buffers, as in hbuf_attach()
 * @msg: out: the buffer and its length, and otherwise zeros
 * @deadline: for space
 *
 * Return: 0; -EBADMSG if hbuf_frame_read() would refuse it; or as hbuf_alloc_wait().
 */
int hbuf_frame_write(struct hbuf_pool *pool, const struct hbuf_frame *frame, unsigned int flags,
		     struct hbuf_msg *msg, uint64_t deadline);

/**
 * hbuf_frame_read() - check a frame against its buffers, and read its description
 * @pool: a client
 * @msg: a message that you hold; or the handle, data and len of an attached frame
 * @frame: out. Its handles and pointers are good for as long as the message is.
 *
 * Return: 0; -EBADMSG if it is not a frame or does not fit its buffers; -EPROTONOSUPPORT if it
 * is of a later version. hbuf_error_detail() then says what is wrong.
 */
int hbuf_frame_read(struct hbuf_pool *pool, const struct hbuf_msg *msg, struct hbuf_frame *frame);
