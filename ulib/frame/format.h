/* SPDX-License-Identifier: MIT */
/* What the library knows of pixel formats. */
#ifndef HBL_FORMAT_H
#define HBL_FORMAT_H

#include "hbuf.h"

/* For a frame whose planes lie within their buffers. Returns 0, or -EBADMSG with a detail. */
int hbl_check_geometry(const struct hbuf_frame *frame);

#endif
