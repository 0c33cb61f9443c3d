/* SPDX-License-Identifier: MIT */
/* There is nothing to define: see linux/tracepoint.h. */
