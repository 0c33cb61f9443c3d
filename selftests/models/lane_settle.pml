/* SPDX-License-Identifier: MIT */
/*
 * A lane's parties against kmod/core/channel/lane_settle.c, which may run at any moment.
 *
 * The checker runs in every state after the settlement, and so covers parties that stop for
 * good. A party that sees the end in hbl_lane_runs() is one that stops between two calls.
 * One of these chooses the scenario:
 *
 *	TWO_BUFFERS	two messages are in flight, and are released in either order
 *	ONE_BUFFER	a restock must bring it back for the second message
 *	DROPPING	the sender takes back the buffer of a message that the receiver is after
 *	LAPPING		it also reuses that, and the ring's entry; but the lane never ends
 *	LAPPING_TO_END	the same with a settlement, which is too large for a routine test
 */

#if defined(TWO_BUFFERS)
#define SLOTS		2
#define DEPTH		2
#define DROPS		0
#define SENDS		2
#define RESTOCKS	0
#elif defined(ONE_BUFFER)
#define SLOTS		1
#define DEPTH		1
#define DROPS		0
#define SENDS		2
#define RESTOCKS	1
#elif defined(DROPPING)
#define SLOTS		2
#define DEPTH		1
#define DROPS		1
#define SENDS		2
#define RESTOCKS	1
#elif defined(LAPPING) || defined(LAPPING_TO_END)
#define SLOTS		2
#define DEPTH		1
#define DROPS		1
#define SENDS		3
#define RESTOCKS	1
#endif

#define VERSIONS	(SENDS + 3)
#define KERNEL		2
#define CPUS		3

#include "lane.pml"

#define NONE		255
#define STACK_VOID	255

/* The kernel's books. */
#define PRIVATE		0
#define QUEUED		1
#define DELIVERED	2
#define FREE		3

byte state[SLOTS], message[SLOTS];
byte last_pos, queue_dropped;
bool settled, restock_void, counted_held[SLOTS];

/* The sender's struct hbl_bindings: a position for each buffer that is in flight or idle. */
byte bound_pos[SLOTS];
bool idle[SLOTS];

/* What the programs have, and the buffer of each one's call if that has yet to return. */
bool owns[SLOTS] = true;
byte holds[SLOTS];
bool received[SENDS + 1];
byte sending = NONE, taking = NONE, releasing = NONE;

hidden byte s, p, places, total, cached;
hidden byte send_agreed, none_repeated, none_lost, drops_counted;
hidden byte held_is_safe, sole_owner, none_leaked;

/* A call of a party that has seen its lane end gets the lock after the settlement. */
inline ask_kernel()
{
#ifndef LAPPING
	settled;
#endif
	ended = true
}

/* The second half of hbl_lane_committed(), and what every caller does if that returns 0. */
inline load_orders(c)
{
	load(c, REPORT_FROM(c), value, RELAXED);
	if
	:: !value -> ask_kernel()
	:: else -> value = 0
	fi
}

inline send_one()
{
	atomic {
		!ended && sent < SENDS && (owns[0] || owns[SLOTS - 1]);
		slot = (owns[0] -> 0 : SLOTS - 1);
		find_room();
		if
		:: sent < room_until -> sending = slot; commit_send(slot)
		:: else -> slot = 0; goto next
		fi
	}
	full_fence(SENDER, !NO_SEND_FENCE);
	atomic {
		load_orders(SENDER);
		if
		:: ended && last_pos < sent -> sent--
		:: else -> owns[slot] = false; bound_pos[slot] = sent
		fi;
		sending = NONE;
		slot = 0
	}
}

inline last_passed()
{
	load(SENDER, PROGRESS, cursor, !NO_CURSOR_ACQUIRE);
	cursor = min(CURSOR(cursor), sent);
	load(SENDER, FLOOR, floor, !NO_FLOOR_ACQUIRE);
	if
	:: DROPS && sent - cursor > DEPTH ->
		cursor = sent - DEPTH;
		store(SENDER, WITHDRAWN, sent, RELAXED);
		withdraws = true
	:: else
	fi
}

/* With is_held() and take_idle(), for a stack that takes one buffer. */
inline collect_released()
{
	for (slot : 0 .. SLOTS - 1) {
		if
		:: bound_pos[slot] && bound_pos[slot] <= cursor && !idle[slot] ->
			if
			:: bound_pos[slot] > floor ->
				load(SENDER, HELD(slot), value, !NO_HELD_ACQUIRE)
			:: else
			fi;
			idle[slot] = !value;
			value = 0
		:: else
		fi
	}
	cursor = 0;
	floor = 0;
	slot = (idle[0] -> 0 : SLOTS - 1)
}

/* restock_locked() with commit_restock(). The program then allocates the buffer. */
inline restock()
{
	atomic {
		!ended && restocks < RESTOCKS && !owns[0] && !owns[SLOTS - 1];
		restocks++;
		last_passed()
	}
#if DROPS
	full_fence(SENDER, withdraws && !NO_WITHDRAWN_FENCE);
#endif
	atomic {
		withdraws = false;
		collect_released();
		if
		:: !idle[slot] -> slot = 0; goto next
		:: else -> idle[slot] = false; bound_pos[slot] = 0
		fi;
		store(SENDER, STACK_ENTRY, slot + 1, RELAXED);
		store(SENDER, RESTOCK_COUNT, 1, !NO_BEGIN_RELEASE)
	}
	full_fence(SENDER, !NO_BEGIN_FENCE);
	atomic {
		load_orders(SENDER);
		if
		:: ended -> goto next
		:: else -> store(SENDER, SENT_POS(slot), 0, RELAXED)
		fi
	}
	atomic {
		store(SENDER, STACK_TOP, 1, RELEASE);
		if
		:: store(SENDER, RESTOCK_COUNT, 0, !NO_COMMIT_RELEASE)
		:: true -> ask_kernel(); goto empty_stack	/* the cache is revoked */
		fi
	}
	full_fence(SENDER, !NO_COMMIT_FENCE);
	atomic {
		load_orders(SENDER);
		owns[slot] = !ended || !restock_void;
empty_stack:	store(SENDER, STACK_TOP, 0, RELEASE);
		slot = 0
	}
}

proctype sender()
{
	byte slot, value, cursor, floor, restocks;
	bool ended, withdraws;

next:
end:	do
	:: send_one()
	:: restock()
	od
}

#define nr_held		((holds[0] != 0) + (SLOTS > 1 && holds[SLOTS - 1] != 0))

inline commit_release()
{
	store(RECEIVER, HELD(slot), 0, !NO_HELD_RELEASE);
	if
	:: !nr_held || pos == floor + 1 ->
		floor = (nr_held -> pos : passed);
		store(RECEIVER, FLOOR, floor, !NO_FLOOR_RELEASE)
	:: else
	fi
}

/* The program reads the buffer as late as it can. */
inline read_and_release()
{
	atomic {
		!ended && nr_held;
		if
		:: holds[0] -> slot = 0
		:: SLOTS > 1 && holds[SLOTS - 1] -> slot = SLOTS - 1
		fi;
		pos = holds[slot];
		plain_load(RECEIVER, BUFFER(slot), value);
		check_intact(value == pos);
		value = 0;
		holds[slot] = 0;
		releasing = slot;
		commit_release()
	}
	full_fence(RECEIVER, !NO_RELEASE_FENCE);
	atomic {
		load_orders(RECEIVER);
		if
		:: ended && counted_held[slot] -> state[slot] = FREE	/* HBUF_OP_PUT */
		:: else
		fi;
		releasing = NONE;
		slot = 0;
		pos = 0
	}
}

/* The kernel ignores what is held beyond the cursor, so putting that back is the commit. */
inline retract()
{
	dropped = DROPPED(before);
	passed = CURSOR(before);
	store_progress()
}

inline finish_receive(counted)
{
	if
	:: counted -> holds[slot] = pos; received[pos] = true
	:: else
	fi;
	taking = NONE;
	before = 0;
	value = 0;
	slot = 0;
	pos = 0
}

inline receive_one()
{
	atomic {
		!ended && passed < latest(HEAD).value;
		if
		:: by_head = true
		:: true
		fi;
		read_entry(by_head);
		by_head = false;
		if
		:: !pos -> goto next
		:: pos && holds[slot] -> ask_kernel(); goto next	/* HBL_AVOID_LANE */
		:: else
		fi;
		before = PROGRESS_OF(dropped, passed);
		taking = slot;
		commit_receive()
	}
	full_fence(RECEIVER, !NO_RECEIVE_FENCE);
	atomic {
		load_orders(RECEIVER);
		if
		:: DROPS && !ended -> load(RECEIVER, WITHDRAWN, value, RELAXED)
		:: else
		fi;
		if
		:: value >= pos + DEPTH && !NO_RETRACT -> retract()
		:: else -> finish_receive(!ended || counted_held[slot]); goto next
		fi
	}
	full_fence(RECEIVER, !NO_RETRACT_FENCE);
	atomic {
		load_orders(RECEIVER);
		if
		:: !ended -> store(RECEIVER, HELD(slot), 0, RELAXED)
		:: else
		fi;
		finish_receive(ended && counted_held[slot])
	}
}

proctype receiver()
{
	byte pos, slot, value, head, floor, before;
	bool ended, by_head;

next:
end:	do
	:: receive_one()
	:: read_and_release()
	od
}

inline void_restock()
{
	load(KERNEL, RESTOCK_COUNT, value, !NO_COUNT_ACQUIRE);
	if
	:: value && !NO_VOID ->
		restock_void = true;
		load(KERNEL, STACK_ENTRY, value, RELAXED);
		store(KERNEL, STACK_ENTRY, STACK_VOID, RELAXED);
		/* The entry's first value is a buffer that the program has allocated since. */
		d_step { sole_owner = value != 0; assert(sole_owner) }
		state[value - 1] = FREE
	:: else
	fi
}

inline read_sent()
{
	load(KERNEL, SENT_POS(slot), pos, RELAXED);
	if
	:: pos && pos <= head && state[slot] == PRIVATE ->
		message[slot] = pos;
		load(KERNEL, SENT_TAG(slot), value, RELAXED);
		check_intact(value == pos);
		/* On behalf of whoever receives it from the kernel. */
		load(KERNEL, BUFFER(slot), value, RELAXED);
		check_intact(value == pos)
	:: else
	fi
}

inline read_receiver()
{
	cursor = min(CURSOR(progress), head);
	queue_dropped = min(DROPPED(progress), cursor);
	for (slot : 0 .. SLOTS - 1) {
		load(KERNEL, HELD(slot), pos, !NO_KERNEL_HELD_ACQUIRE);
		if
		:: !pos || pos > CURSOR(progress)
		:: else ->
			counted_held[slot] = pos == message[slot];
			/* A disputed message has been dropped. */
			queue_dropped = queue_dropped +
					(DROPS && pos != message[slot] && pos <= head)
		fi
	}
}

/* With hbk_unbind(). */
inline settle_queue()
{
	queue_dropped = queue_dropped + head - cursor;
	cursor = (DROPS -> max(cursor, head - DEPTH) : cursor);
	for (slot : 0 .. SLOTS - 1) {
		if
		:: counted_held[slot] -> state[slot] = DELIVERED
		:: !counted_held[slot] && message[slot] > cursor ->
			state[slot] = QUEUED;
			queue_dropped--
		:: else -> state[slot] = (message[slot] -> FREE : state[slot])
		fi;
		if
		:: state[slot] == FREE -> check_reads_finished(KERNEL, BUFFER(slot))
		:: else
		fi
	}
}

proctype settlement()
{
	byte slot, pos, value, head, progress, cursor;

	atomic {
		store(KERNEL, REPORT_FROM(SENDER), 0, RELAXED);
		store(KERNEL, REPORT_FROM(RECEIVER), 0, RELAXED)
	}
	full_fence(KERNEL, !NO_REVOKE_FENCE);
	atomic {
		void_restock();
		if
		:: NO_PROGRESS_FIRST -> lane_head(KERNEL); party_progress(KERNEL)
		:: else -> party_progress(KERNEL); lane_head(KERNEL)
		fi;
		for (slot : 0 .. SLOTS - 1) {
			read_sent()
		}
		read_receiver();
		settle_queue();
		last_pos = head;
		settled = true
	}
}

/* A receiver that has stopped in a receive has the message if the kernel says so. */
#define waits_in(s)	(state[s] == QUEUED || (state[s] == DELIVERED && taking == s))

inline check_messages()
{
	send_agreed = last_pos == sent || (sending != NONE && last_pos == sent - 1);
	assert(send_agreed);
	total = queue_dropped;
	for (p : 1 .. SENDS) {
		places = received[p];
		for (s : 0 .. SLOTS - 1) {
			places = places + (message[s] == p && waits_in(s))
		}
		total = total + places;
		/* A send that did not count is made again through the kernel. */
		none_repeated = places <= (p <= last_pos);
		none_lost = places || p > last_pos || (DROPS && p + DEPTH <= last_pos);
		assert(none_repeated);
		assert(none_lost)
	}
	drops_counted = total == last_pos;
	assert(drops_counted)
}

inline check_buffers()
{
	for (s : 0 .. SLOTS - 1) {
		cached = latest(STACK_TOP).value && latest(STACK_ENTRY).value == s + 1;
		held_is_safe = !holds[s] || (state[s] == DELIVERED && message[s] == holds[s]);
		sole_owner = state[s] == PRIVATE || !(cached || (owns[s] && sending != s));
		none_leaked = (state[s] != PRIVATE || owns[s] || cached) &&
			      (state[s] != DELIVERED || holds[s] || taking == s || releasing == s);
		assert(held_is_safe);
		assert(sole_owner);
		assert(none_leaked)
	}
}

init
{
	atomic {
		read_omissions();
		latest(REPORT_FROM(SENDER)).value = NEVER;
		latest(REPORT_FROM(RECEIVER)).value = NEVER;
		run sender();
		run receiver();
#ifndef LAPPING
		run settlement()
#endif
	}
end:	do
	:: d_step {
		settled;
		check_messages();
		check_buffers();
		skip
	}
	od
}
