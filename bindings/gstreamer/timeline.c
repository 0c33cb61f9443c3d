// SPDX-License-Identifier: MIT
/*
 * Buffers keep their timestamps. Only the segment is shifted, so that a sender which started long
 * before us, or has started again, is neither waited for nor taken to be late.
 */
#include <string.h>

#include "plugin.h"

/* An older frame comes from a backlog or a recording, and says nothing of the sender's latency. */
#define MAX_LATENCY GST_SECOND

/* None unless the element is playing. */
GstClockTime running_time_now(GstElement *element)
{
	bool playing;

	GST_OBJECT_LOCK(element);
	playing = GST_STATE(element) == GST_STATE_PLAYING;
	GST_OBJECT_UNLOCK(element);
	return playing ? gst_element_get_current_running_time(element) : GST_CLOCK_TIME_NONE;
}

void segment_store(struct stored_segment *stored, const GstSegment *segment)
{
	*stored = (struct stored_segment){ segment->format,	  segment->flags, segment->rate,
					   segment->applied_rate, segment->base,  segment->offset,
					   segment->start,	  segment->stop,  segment->time };
}

static GstSegment segment_load(const struct stored_segment *stored)
{
	/* With the other flags, the sender's application drives the playback. */
	return (GstSegment){ .flags = stored->flags & ~GST_SEGMENT_FLAG_SEGMENT,
			     .rate = stored->rate,
			     .applied_rate = stored->applied_rate,
			     .format = stored->format,
			     .base = stored->base,
			     .offset = stored->offset,
			     .start = stored->start,
			     .stop = stored->stop,
			     .time = stored->time,
			     .position = stored->start,
			     .duration = -1 };
}

static GstClockTime running_time_of(const GstSegment *segment, GstBuffer *buffer)
{
	if (segment->format != GST_FORMAT_TIME)
		return GST_CLOCK_TIME_NONE;
	return gst_segment_to_running_time(segment, GST_FORMAT_TIME, GST_BUFFER_DTS_OR_PTS(buffer));
}

/* Has the frame at the sender's running time @first follow our last, but not before it was taken. */
static void restart(struct timeline *timeline, GstClockTime first, uint64_t captured,
		    GstClockTime now)
{
	GstClockTime age = hbuf_after_ms(0) - captured, due = timeline->end;

	timeline->latency = 0;
	if (GST_CLOCK_TIME_IS_VALID(now)) {
		if (captured != HBUF_NO_TIME && age < MAX_LATENCY)
			timeline->latency = MIN(age, now);
		due = MAX(due, now - timeline->latency);
	}
	timeline->shift = GST_CLOCK_DIFF(GST_CLOCK_TIME_IS_VALID(first) ? first : 0, due);
}

/* Returns whether @segment, which is @buffer's, differs from the last. */
bool timeline_advance(struct timeline *timeline, const struct stream_info *info, GstBuffer *buffer,
		      uint64_t captured, GstElement *element, GstSegment *segment)
{
	bool flushed = info->flushes != timeline->last.flushes;
	bool fresh = !timeline->started || flushed || info->stream != timeline->last.stream;
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it has no padding
	bool moved = memcmp(&info->segment, &timeline->last.segment, sizeof(info->segment)) != 0;
	GstClockTime time;

	*segment = segment_load(&info->segment);
	if (flushed && info->stream == timeline->last.stream)
		timeline->end = 0;
	if (fresh)
		restart(timeline, running_time_of(segment, buffer), captured,
			running_time_now(element));
	if (segment->format == GST_FORMAT_TIME)
		gst_segment_offset_running_time(segment, GST_FORMAT_TIME, timeline->shift);
	timeline->started = true;
	timeline->last = *info;

	time = running_time_of(segment, buffer);
	if (GST_CLOCK_TIME_IS_VALID(time))
		timeline->end = time +
				(GST_BUFFER_DURATION_IS_VALID(buffer) ? buffer->duration : 0);
	return fresh || moved;
}
