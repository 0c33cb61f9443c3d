/* SPDX-License-Identifier: MIT */
/*
 * The protocol of one stack of a thread's cache, between ulib/alloc/cache.h and
 * kmod/core/buffer/cache.c.
 *
 * The thread allocates and frees at will, and may stop for good between two calls. Another
 * client asks the kernel for buffers, waiting or not, and frees them. Each of the two CPUs
 * puts its stores to the shared page in a store buffer, from which they reach memory in order
 * at any later time, as on x86. What the pool's lock guards needs no such treatment.
 *
 * It checks that no buffer has two owners, that none is lost, and that no waiter is left
 * asleep while a buffer is cached. Each of these leaves out one step, and must fail:
 *
 *	NO_BARRIER		the reclaim does not interrupt the thread's CPU
 *	WAITER_TRUSTS_PEEK	a waiter sleeps if the peek shows nothing
 *	PUSH_IGNORES_FLAG	the thread does not enter the kernel after a revoked push
 *	POP_IGNORES_FLAG	nor after a revoked pop
 *
 * NO_WAITERS and NO_POPS each take one side away, to show that the other fails by itself.
 */

#define BUFFERS		2
#define PENDING		3	/* the size of a store buffer */

/* The words of the shared page. */
#define REVOKED		0
#define TOP		1
#define ENTRY(i)	(2 + (i))
#define WORDS		ENTRY(BUFFERS)

#ifdef NO_POPS
#define POPS		false
#else
#define POPS		true
#endif

#define THREAD		0
#define KERNEL		1

typedef store_buffer {
	byte count;
	byte word[PENDING];
	byte value[PENDING]
}

byte memory[WORDS];
store_buffer cpu[2];

/* The kernel's books. A cached buffer is the thread's, like one that it is using. */
#define FREE		0
#define THREADS		1
#define OTHERS		2

byte owner[BUFFERS];
bool locked, revoked, waiting, asleep;
byte floor;

/* What the checks know besides. */
bool in_use[BUFFERS];
bool in_call;

hidden byte n, found, sole_owner;

/* For a buffer that is leaving the cache. */
inline check_sole_owner(b)
{
	sole_owner = owner[b] == THREADS && !in_use[b];
	assert(sole_owner)
}

inline commit_oldest(c)
{
	memory[cpu[c].word[0]] = cpu[c].value[0];
	cpu[c].count--;
	for (n : 0 .. PENDING - 2) {
		cpu[c].word[n] = cpu[c].word[n + 1];
		cpu[c].value[n] = cpu[c].value[n + 1]
	}
	cpu[c].word[PENDING - 1] = 0;
	cpu[c].value[PENDING - 1] = 0
}

inline store(c, w, v)
{
	atomic {
		cpu[c].count < PENDING;
		cpu[c].word[cpu[c].count] = w;
		cpu[c].value[cpu[c].count] = v;
		cpu[c].count++
	}
}

/* A CPU sees its own latest store, and otherwise memory. */
inline load(c, w, result)
{
	d_step {
		found = memory[w];
		for (n : 0 .. PENDING - 1) {
			if
			:: n < cpu[c].count && cpu[c].word[n] == w -> found = cpu[c].value[n]
			:: else
			fi
		}
		result = found
	}
}

#define drained(c)	(cpu[c].count == 0)

active proctype hardware()
{
end:	do
	:: d_step { !drained(THREAD); commit_oldest(THREAD); skip }
	:: d_step { !drained(KERNEL); commit_oldest(KERNEL); skip }
	od
}

/* The next holder of the lock sees all that the last one stored. */
#define lock()		atomic { !locked; locked = true }
#define unlock(c)	atomic { drained(c); locked = false }

inline choose(b, condition)
{
	atomic {
		if
		:: b = 0
		:: b = 1
		fi;
		if
		:: condition
		:: else -> b = 1 - b
		fi
	}
}

#define any_is(who)	(owner[0] == who || owner[1] == who)

/* hbk_stack_free(), from the floor up. */
inline free_entries(c)
{
	load(c, TOP, top);
	do
	:: floor < top ->
		load(c, ENTRY(floor), b);
		d_step {
			check_sole_owner(b);
			owner[b] = FREE;
			asleep = false;
			floor++
		}
	:: else -> break
	od
}

/* hbk_cache_settle(). The flag may also stay set with no waiter. */
inline settle()
{
	if
	:: revoked ->
		free_entries(THREAD);
		store(THREAD, TOP, 0);
		floor = 0;
		if
		:: !waiting -> revoked = false; store(THREAD, REVOKED, false)
		:: true
		fi
	:: else
	fi
}

/* One buffer for the caller, and perhaps one more for its stack. Waiters come first. */
inline alloc_and_refill()
{
	if
	:: !waiting && any_is(FREE) ->
		choose(b, owner[b] == FREE);
		d_step { owner[b] = THREADS; in_use[b] = true }
	:: else
	fi;
	if
	:: !waiting && !revoked && any_is(FREE) ->
		choose(b, owner[b] == FREE);
		owner[b] = THREADS;
		load(THREAD, TOP, top);
		store(THREAD, ENTRY(top), b);
		store(THREAD, TOP, top + 1)
	:: true
	fi
}

inline pop()
{
	load(THREAD, TOP, top);
	if
	:: top > 0 && POPS ->
		store(THREAD, TOP, top - 1);
		load(THREAD, REVOKED, flag);
		if
		:: !flag ->
			load(THREAD, ENTRY(top - 1), b);
			d_step {
				check_sole_owner(b);
				in_use[b] = true
			}
		:: else ->
			store(THREAD, TOP, top);
#ifndef POP_IGNORES_FLAG
			lock();
			settle();
			unlock(THREAD)
#endif
		fi
	:: else ->
		lock();
		settle();
		alloc_and_refill();
		unlock(THREAD)
	fi
}

inline push()
{
	choose(b, in_use[b]);
	in_use[b] = false;
	load(THREAD, TOP, top);
	store(THREAD, ENTRY(top), b);
	store(THREAD, TOP, top + 1);
	load(THREAD, REVOKED, flag);
#ifndef PUSH_IGNORES_FLAG
	if
	:: flag -> lock(); settle(); unlock(THREAD)
	:: else
	fi
#endif
}

active proctype thread()
{
	byte top, b;
	bool flag;

	do
	:: in_call = true;
		if
		:: pop()
		:: in_use[0] || in_use[1] -> push()
		fi;
		atomic { in_call = false; top = 0; b = 0; flag = false }
	od
}

/* hbk_caches_reclaim(). A cache that is revoked already needs no second barrier. */
inline reclaim()
{
	if
	:: !revoked ->
		revoked = true;
		store(KERNEL, REVOKED, true);
#ifndef NO_BARRIER
		/* The interrupt comes between any two of the thread's steps. */
		drained(KERNEL);
		drained(THREAD)
#endif
	:: else
	fi;
	free_entries(KERNEL)
}

inline request()
{
	do
	:: any_is(FREE) ->
		choose(b, owner[b] == FREE);
		owner[b] = OTHERS;
		break
	:: else ->
		/* The peek: no flag, and no barrier. */
		load(KERNEL, TOP, top);
		if
#ifdef WAITER_TRUSTS_PEEK
		:: top > floor -> reclaim()
#else
		:: top > floor || waiting -> reclaim()
#endif
		:: else
		fi;
		if
		:: any_is(FREE)
		:: !any_is(FREE) && !waiting -> break
		:: else ->
			asleep = true;
			unlock(KERNEL);
			!asleep;
			lock()
		fi
	od
}

active proctype other_client()
{
	byte top, b;

	do
	:: lock();
		if
		:: request()
#ifndef NO_WAITERS
		:: waiting = true; request(); waiting = false
#endif
		:: any_is(OTHERS) -> choose(b, owner[b] == OTHERS); owner[b] = FREE
		fi;
		atomic { top = 0; b = 0 };
		unlock(KERNEL)
	od
}

/* Nothing is under way, and so nothing need ever happen again. */
#define at_rest		(!in_call && !locked && drained(THREAD) && drained(KERNEL))

#define is_at(i, b)	(floor <= i && i < memory[TOP] && memory[ENTRY(i)] == b)
#define times_cached(b)	(is_at(0, b) + is_at(1, b))
#define accounted(b)	(times_cached(b) + in_use[b] == (owner[b] == THREADS))

active proctype checker()
{
	bool none_lost, waiter_served;

	d_step {
		at_rest;
		none_lost = accounted(0) && accounted(1);
		waiter_served = !asleep || times_cached(0) + times_cached(1) == 0;
		assert(none_lost);
		assert(waiter_served)
	}
}
