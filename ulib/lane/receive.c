// SPDX-License-Identifier: MIT
/* Receiving from a lane, in every case. */
#include "base/error.h"
#include "lane/receive.h"

/* A receiver that loses this many messages in a row to the sender turns to the kernel. */
#define MAX_RACES 64

/* What receive_one() returns for such a loss. */
#define LOST_RACE (-ESTALE)

/* Takes back the last receive, which passed over @skipped. Returns false if the lane has ended. */
static noinline bool retract(struct hbl_lane *lane, uint32_t slot, uint32_t skipped)
{
	lane->pos -= 1 + skipped;
	lane->dropped -= skipped;
	lane->nr_held--;
	hbl_store_progress(lane);
	if (!hbl_lane_committed(lane))
		return false;
	hbl_store(lane->own->held[slot], 0);
	return true;
}

/* After a commit. Returns 0, 1 if the kernel must be told, LOST_RACE or HBL_ASK_KERNEL. */
static always_inline int confirm(struct hbl_lane *lane, struct hbl_entry entry, uint32_t skipped,
				 struct hbuf_msg *msg)
{
	uint32_t report_from = hbl_load(lane->orders->report_from);
	struct hbuf_msg found;

	hbl_fill_msg(lane, entry, &found);
	if (report_from && hbl_is_withdrawn(lane)) {
		if (retract(lane, entry.slot, skipped))
			return LOST_RACE;
		report_from = 0;
	}
	if (unlikely(!report_from) && !hbl_lane_held_at_end(lane, entry.slot, found.handle))
		return HBL_ASK_KERNEL;
	*msg = found;
	return report_from && lane->pos >= report_from;
}

bool hbl_lane_finish_receive(struct hbl_lane *lane, struct hbl_entry entry, struct hbuf_msg *msg)
{
	int ret = confirm(lane, entry, 0, msg);

	if (ret > 0)
		hbl_lane_unlock_and_report(lane, 0);
	else
		hbl_lane_unlock(lane);
	return ret >= 0;
}

static uint32_t count_sent(const struct hbl_lane *lane)
{
	uint32_t head = hbl_load_acquire(lane->sender->head);

	return MAX(MIN(head, HBUF_LANE_LAST_POS), lane->pos) - lane->pos;
}

/* The position of the next message, or 0. A sender can be stopped between head and stamp. */
static always_inline uint32_t next_position(const struct hbl_lane *lane, bool by_head)
{
	uint32_t waiting;

	if (likely(!lane->drop_depth && !by_head))
		return hbl_is_stamped(lane, lane->pos + 1) ? lane->pos + 1 : 0;
	waiting = count_sent(lane);
	if (!waiting)
		return 0;
	return lane->pos + 1 + (lane->drop_depth ? waiting - MIN(waiting, lane->drop_depth) : 0);
}

/* Returns as confirm() or hbl_lane_recv(). It may leave the lane. */
static always_inline int receive_one(struct hbl_lane *lane, struct hbuf_msg *msg, bool referred)
{
	uint32_t pos = next_position(lane, referred), skipped;
	struct hbl_entry entry;

	if (!pos)
		return -EAGAIN;
	if (unlikely(!hbl_may_hold_more(lane)))
		return hbl_holds_too_many();
	entry = hbl_read_entry(lane, pos);
	/* Only a sender that may drop can go round the ring while we read an entry. */
	if (lane->drop_depth && unlikely(hbl_sent_since(lane, pos) >= HBUF_LANE_MAX_DROP_DEPTH))
		return LOST_RACE;
	if (unlikely(!hbl_entry_valid(lane, entry)))
		return HBL_AVOID_LANE;

	skipped = pos - 1 - lane->pos;
	lane->dropped += skipped;
	lane->pos += skipped;
	hbl_commit_receive(lane, entry.slot);
	return confirm(lane, entry, skipped, msg);
}

/* Receives what is waiting. It may also fail with -EDQUOT. */
int hbl_lane_recv(struct hbl_lane *lane, uint32_t end, struct hbuf_msg *msgs, unsigned int count,
		  unsigned int flags)
{
	unsigned int received = 0, races = 0;
	int ret = hbl_lane_enter(lane, end);
	bool report = false;

	if (unlikely(ret))
		return ret;
	if (unlikely(hbl_has_backlog(lane))) {
		hbl_lane_unlock(lane);
		return HBL_ASK_KERNEL;
	}
	hbl_set_last_lane(&hbl_last.received, lane);
	do {
		ret = receive_one(lane, &msgs[received], flags & HBL_REFERRED);
		report |= ret > 0;
		received += ret >= 0;
	} while (received < count && (ret >= 0 || (ret == LOST_RACE && ++races < MAX_RACES)) &&
		 hbl_lane_attached(lane));

	/* A poller that has emptied the queue expects an edge for the next message. */
	if (unlikely(flags & HBL_POLLED) && received &&
	    (received < count || !hbl_lane_attached(lane) || !count_sent(lane)))
		hbl_lane_unlock_and_report(lane, HBUF_OPF_NOTIFY);
	/* This thread may have been woken for a message that it cannot take. */
	else if (unlikely(ret == -EDQUOT) && (flags & HBL_REFERRED))
		hbl_lane_unlock_and_report(lane, HBUF_OPF_NOTIFY);
	else if (unlikely(report) && hbl_lane_attached(lane))
		hbl_lane_unlock_and_report(lane, 0);
	else
		hbl_lane_unlock(lane);
	return likely(received) ? (int)received : ret == LOST_RACE ? HBL_AVOID_LANE : ret;
}

int hbl_lane_waiting(struct hbl_lane *lane, uint32_t end)
{
	int ret = hbl_lane_enter(lane, end);

	if (unlikely(ret))
		return ret;
	ret = count_sent(lane) + hbl_load(lane->orders->backlog);
	if (lane->drop_depth)
		ret = MIN(ret, (int)lane->drop_depth);
	hbl_lane_unlock(lane);
	return ret ?: -EAGAIN;
}
