/* SPDX-License-Identifier: MIT */
/*
 * A lane's words, and the steps of ulib/lane/ that every scenario takes. There is one receiver,
 * and every buffer is bound already. The includer defines:
 *
 *	SLOTS	how many buffers there are
 *	DEPTH	the length of the queue
 *	DROPS	whether the queue drops, or blocks
 *	SENDS	the last position
 *
 * A message's contents and its tag are both its position. The tag stands for the length too.
 */

#define SENDER		0
#define RECEIVER	1

/* The shortest that the queue can do with. */
#define RING		(DEPTH + 1)

#define REPORT_FROM(c)	(c)
#define HEAD		2
#define WITHDRAWN	3
#define RESTOCK_COUNT	4
#define STACK_TOP	5
#define STACK_ENTRY	6
#define PROGRESS	7
#define FLOOR		8
#define BUFFER(s)	(9 + 4 * (s))
#define SENT_POS(s)	(BUFFER(s) + 1)
#define SENT_TAG(s)	(BUFFER(s) + 2)
#define HELD(s)		(BUFFER(s) + 3)
#define STAMP(p)	(BUFFER(SLOTS) + 3 * ((p) % RING))
#define ENTRY_SLOT(p)	(STAMP(p) + 1)
#define ENTRY_TAG(p)	(STAMP(p) + 2)
#define WORDS		(BUFFER(SLOTS) + 3 * RING)

#define NEVER		255

#define PROGRESS_OF(dropped, cursor)	(16 * (dropped) + (cursor))
#define CURSOR(progress)		((progress) % 16)
#define DROPPED(progress)		((progress) / 16)

#define min(a, b)	((a) < (b) -> (a) : (b))

/*
 * What can be left out, by naming it in pan's environment. A macro for each would mean
 * compiling for each, which takes longer than the search.
 */
#define OMISSIONS(X)									\
	X(NO_HEAD_RELEASE)		/* hbl_commit_send() */			\
	X(NO_STAMP_RELEASE)								\
	X(NO_SEND_FENCE)								\
	X(NO_STAMP_ACQUIRE)		/* next_position() */				\
	X(NO_HEAD_ACQUIRE)								\
	X(NO_OVERWRITTEN_CHECK)		/* hbl_sent_since() */			\
	X(NO_OVERWRITTEN_FENCE)								\
	X(NO_PROGRESS_RELEASE)		/* hbl_store_progress() */		\
	X(NO_RECEIVE_FENCE)		/* hbl_commit_receive() */			\
	X(NO_RETRACT)			/* retract() */					\
	X(NO_RETRACT_FENCE)								\
	X(NO_HELD_RELEASE)		/* hbl_commit_release() */			\
	X(NO_FLOOR_RELEASE)								\
	X(NO_RELEASE_FENCE)								\
	X(NO_CURSOR_ACQUIRE)		/* last_passed() */				\
	X(NO_FLOOR_ACQUIRE)								\
	X(NO_WITHDRAWN_FENCE)								\
	X(NO_HELD_ACQUIRE)		/* is_held() */					\
	X(NO_BEGIN_RELEASE)		/* commit_restock() */				\
	X(NO_BEGIN_FENCE)								\
	X(NO_COMMIT_RELEASE)								\
	X(NO_COMMIT_FENCE)								\
	X(NO_REVOKE_FENCE)		/* hbk_lane_revoke() */				\
	X(NO_VOID)			/* hbk_void_restock() */			\
	X(NO_COUNT_ACQUIRE)								\
	X(NO_PROGRESS_FIRST)		/* hbk_lane_settle(), before the head */	\
	X(NO_KERNEL_HEAD_ACQUIRE)	/* hbk_lane_head() */				\
	X(NO_PROGRESS_RMB)		/* hbk_party_progress() */			\
	X(NO_KERNEL_HELD_ACQUIRE)	/* hbk_read_receiver() */			\
	X(NO_MESSAGE_FENCE)		/* hbk_lane_has_message() */			\
	X(NO_ROOM_FENCE)		/* hbk_lane_has_room() */			\
	X(NO_SECOND_LOOK)		/* both */

#define DECLARE(name)		hidden byte name;
#define FROM_ENVIRONMENT(name)	name = getenv(#name) != NULL;
#define read_omissions()	c_code { OMISSIONS(FROM_ENVIRONMENT) }

OMISSIONS(DECLARE)

#include "weak_memory.pml"

/* Each party's struct hbl_lane. */
byte sent, room_until;
byte passed, dropped;

/* What the checks know besides. */
byte slot_of[SENDS + 1];

hidden byte intact;

inline check_intact(condition)
{
	d_step { intact = condition; assert(intact) }
}

inline find_room()
{
	if
	:: DROPS -> room_until = SENDS
	:: !DROPS && sent == room_until ->
		load(SENDER, PROGRESS, room_until, ACQUIRE);
		room_until = min(CURSOR(room_until), sent) + DEPTH
	:: else
	fi
}

/* The program fills the buffer, and then comes hbl_commit_send(). */
inline commit_send(s)
{
	sent++;
	slot_of[sent] = s;
	check_reads_finished(SENDER, BUFFER(s));
	store(SENDER, BUFFER(s), sent, RELAXED);

	store(SENDER, SENT_TAG(s), sent, RELAXED);
	store(SENDER, SENT_POS(s), sent, RELAXED);
	check_reads_finished(SENDER, ENTRY_TAG(sent));
	store(SENDER, ENTRY_SLOT(sent), s, RELAXED);
	store(SENDER, ENTRY_TAG(sent), sent, RELAXED);
	store(SENDER, HEAD, sent, !NO_HEAD_RELEASE);
	store(SENDER, STAMP(sent), sent, !NO_STAMP_RELEASE)
}

inline next_position(by_head)
{
	if
	:: !by_head ->
		load(RECEIVER, STAMP(passed + 1), pos, !NO_STAMP_ACQUIRE);
		pos = (pos == passed + 1 -> pos : 0)
	:: else ->
		load(RECEIVER, HEAD, pos, !NO_HEAD_ACQUIRE);
		pos = (pos <= passed -> 0 : max(passed, (DROPS -> pos - DEPTH : 0)) + 1)
	fi
}

/* The start of receive_one(). It leaves pos at 0 if there is no message, or it lost a race. */
inline read_entry(by_head)
{
	next_position(by_head);
	if
	:: pos ->
		load(RECEIVER, ENTRY_SLOT(pos), slot, RELAXED);
#if DROPS
		load(RECEIVER, ENTRY_TAG(pos), value, RELAXED);
		/* hbl_sent_since() */
		acquire_fence(RECEIVER, !NO_OVERWRITTEN_FENCE);
		load(RECEIVER, HEAD, head, ACQUIRE);
		if
		:: head >= pos + DEPTH && !(NO_OVERWRITTEN_CHECK && by_head) -> pos = 0; slot = 0
		:: else
		fi;
		head = 0;
#else
		plain_load(RECEIVER, ENTRY_TAG(pos), value);
#endif
		check_intact(!pos || (value == pos && slot == slot_of[pos]));
		value = 0
	:: else
	fi
}

inline store_progress()
{
	store(RECEIVER, PROGRESS, PROGRESS_OF(dropped, passed), !NO_PROGRESS_RELEASE)
}

inline commit_receive()
{
	dropped = dropped + pos - passed - 1;
	passed = pos;
	store(RECEIVER, HELD(slot), pos, RELAXED);
	store_progress()
}

/* hbk_lane_head() */
inline lane_head(c)
{
	load(c, HEAD, head, !NO_KERNEL_HEAD_ACQUIRE)
}

/* hbk_party_progress() */
inline party_progress(c)
{
	load(c, PROGRESS, progress, RELAXED);
	acquire_fence(c, !NO_PROGRESS_RMB)
}
