/* SPDX-License-Identifier: MIT */
/*
 * A lane's parties wait for each other, through kmod/core/channel/lane_wait.c. The queue has
 * room for one message, so both of them sleep. System calls run on the caller's CPU.
 *
 * It checks that a party sleeps for a step that has been taken only while the other's call has
 * yet to return.
 */

#ifndef SENDS
#define SENDS		2	/* with 3 the ring goes round, and the search is far longer */
#endif
#define SLOTS		SENDS
#define DEPTH		1
#define DROPS		0

#define VERSIONS	(3 * SENDS + 1)
#define CPUS		2

#include "lane.pml"

#define other(c)	(1 - (c))

bool asleep[CPUS], in_step[CPUS];

/* What follows a commit, as far as hbk_lane_report(). */
inline fence_and_report(c, fence, position)
{
	full_fence(c, fence);
	atomic {
		load(c, REPORT_FROM(c), value, RELAXED);
		in_step[c] = position >= value;
		value = 0;
		if
		:: !in_step[c] -> goto next
		:: else
		fi
	}
	atomic {
		lock(c);
		asleep[other(c)] = false;
		store(c, REPORT_FROM(c), NEVER, RELAXED);
		unlock(c);
		in_step[c] = false
	}
}

/* hbk_lane_blocks() for the sender, and no hbk_lane_pending() for the receiver. */
inline look(c)
{
	party_progress(c);
	lane_head(c);
	head = head - min(head, CURSOR(progress));
	must_wait = (c == SENDER -> head >= DEPTH : !head);
	head = 0;
	progress = 0
}

/* hbk_lane_has_room() or hbk_lane_has_message(), and the sleep if that says no. */
inline wait(c, fence)
{
	atomic {
		lock(c);
		look(c);
		if
		:: must_wait -> store(c, REPORT_FROM(other(c)), 1, RELAXED)
		:: else -> unlock(c); goto next
		fi
	}
	full_fence(c, fence);
	atomic {
		if
		:: !NO_SECOND_LOOK -> look(c)
		:: else
		fi;
		asleep[c] = must_wait;
		must_wait = false;
		unlock(c)
	}
}

proctype sender()
{
	byte slot, value, head, progress;
	bool must_wait;

next:
end:	atomic {
		!asleep[SENDER] && sent < SENDS;
		find_room();
		if
		:: sent < room_until -> in_step[SENDER] = true; commit_send(slot); slot++
		:: else -> goto no_room
		fi
	}
	fence_and_report(SENDER, !NO_SEND_FENCE, sent);
	goto next;
no_room:
	wait(SENDER, !NO_ROOM_FENCE);
	goto next
}

proctype receiver()
{
	byte pos, slot, value, head, progress;
	bool must_wait, referred;

next:
end:	atomic {
		!asleep[RECEIVER] && passed < SENDS;
		read_entry(referred);
		referred = !pos;
		if
		:: pos -> in_step[RECEIVER] = true; commit_receive()
		:: else -> goto no_message
		fi;
		pos = 0;
		slot = 0
	}
	fence_and_report(RECEIVER, !NO_RECEIVE_FENCE, passed);
	goto next;
no_message:
	wait(RECEIVER, !NO_MESSAGE_FENCE);
	goto next
}

hidden byte receiver_woken, sender_woken;

init
{
	atomic {
		read_omissions();
		latest(REPORT_FROM(SENDER)).value = 1;
		latest(REPORT_FROM(RECEIVER)).value = NEVER;
		run sender();
		run receiver()
	}
end:	do
	:: d_step {
		asleep[SENDER] || asleep[RECEIVER];
		receiver_woken = !asleep[RECEIVER] || in_step[SENDER] || sent == passed;
		sender_woken = !asleep[SENDER] || in_step[RECEIVER] || sent - passed >= DEPTH;
		assert(receiver_woken);
		assert(sender_woken)
	}
	od
}
