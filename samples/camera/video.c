// SPDX-License-Identifier: MIT
/* The V4L2 calls, none of which knows of hbuf. */
#include <fcntl.h>
#include <linux/videodev2.h>
#include <sys/ioctl.h>

#include "camera.h"

#define CAPTURE V4L2_BUF_TYPE_VIDEO_CAPTURE

#define IOCTL(video, command, arg)                   \
	do {                                         \
		if (ioctl((video).fd, command, arg)) \
			err(1, #command);            \
	} while (0)

struct video video_open(const char *device, unsigned int buffers, bool devices_memory)
{
	struct v4l2_format format = {
		CAPTURE,
		.fmt.pix = { .width = WIDTH, .height = HEIGHT, .pixelformat = V4L2_PIX_FMT_YUYV },
	};
	struct v4l2_streamparm rate = { CAPTURE, .parm.capture.timeperframe = { 1, 30 } };
	struct video video = { open(device, O_RDWR | O_CLOEXEC),
			       devices_memory ? V4L2_MEMORY_MMAP : V4L2_MEMORY_DMABUF };
	struct v4l2_requestbuffers request = { buffers, CAPTURE, .memory = video.memory };

	if (video.fd < 0)
		err(1, "%s", device);
	IOCTL(video, VIDIOC_S_FMT, &format);
	if (format.fmt.pix.pixelformat != V4L2_PIX_FMT_YUYV ||
	    format.fmt.pix.sizeimage != FRAME_SIZE)
		errx(1, "%s cannot capture %dx%d YUYV", device, WIDTH, HEIGHT);
	IOCTL(video, VIDIOC_S_PARM, &rate);
	IOCTL(video, VIDIOC_REQBUFS, &request);
	if (request.count < buffers)
		errx(1, "%s cannot take %u buffers", device, buffers);
	return video;
}

int video_export(struct video video, unsigned int index)
{
	struct v4l2_exportbuffer export = { CAPTURE, index, .flags = O_RDWR | O_CLOEXEC };

	IOCTL(video, VIDIOC_EXPBUF, &export);
	return export.fd;
}

void video_queue(struct video video, unsigned int index, int dmabuf)
{
	struct v4l2_buffer buffer = { index, CAPTURE, .memory = video.memory };

	if (video.memory == V4L2_MEMORY_DMABUF)
		buffer.m.fd = dmabuf;
	IOCTL(video, VIDIOC_QBUF, &buffer);
}

void video_start(struct video video)
{
	IOCTL(video, VIDIOC_STREAMON, &(int){ CAPTURE });
}

unsigned int video_dequeue(struct video video, uint64_t *captured)
{
	struct v4l2_buffer buffer = { .type = CAPTURE, .memory = video.memory };

	IOCTL(video, VIDIOC_DQBUF, &buffer);
	*captured = v4l2_timeval_to_ns(&buffer.timestamp);
	return buffer.index;
}
