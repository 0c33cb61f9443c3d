// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "core/channel/consumer.h"

#define CREATE_TRACE_POINTS
#include "core/base/trace.h"
