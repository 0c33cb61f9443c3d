/* SPDX-License-Identifier: MIT */
/* A tracepoint is an empty function, so that its arguments are still checked. */
#ifndef HBS_LINUX_TRACEPOINT_H
#define HBS_LINUX_TRACEPOINT_H

#include <linux/kernel.h>

#define TP_PROTO(...) (__VA_ARGS__)

#define TRACE_EVENT(name, proto, ...)         \
	static inline void trace_##name proto \
	{                                     \
	}                                     \
	struct hbk_pool

#define DECLARE_EVENT_CLASS(...) struct hbk_pool
#define DEFINE_EVENT(class, name, proto, args) TRACE_EVENT(name, proto, args)

#endif
