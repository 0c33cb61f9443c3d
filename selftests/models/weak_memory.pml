/* SPDX-License-Identifier: MIT */
/*
 * Shared words that are ordered only by releases, acquires and fences, as in C11. That is
 * weaker than arm64, which also respects dependencies. The includer defines CPUS, WORDS and
 * VERSIONS.
 *
 * A word keeps all its values, and a load returns any that is not older than what its CPU knows
 * of. That looks the same as reordering two stores, two loads, or a store and a later load.
 * A load that a later store overtakes is treated as a race: see plain_load(). No other load
 * needs that, if it is an acquire or a branch on its value comes before the next store.
 *
 * A late load can still return what an early one would, and an early store need not be seen.
 * So some loads and the stores that follow them can be one atomic step, and no outcome is lost.
 */

#define RELAXED		false
#define ACQUIRE		true
#define RELEASE		true

/* For each CPU, a count of its accesses. */
typedef vector_clock {
	byte upto[CPUS]
}

typedef word_version {
	byte value, writer, when;
	vector_clock carried
}

typedef shared_word {
	byte newest;
	byte oldest[CPUS];	/* that each CPU may still load */
	byte reader, read_when;	/* the last plain_load() */
	word_version version[VERSIONS]
}

shared_word memory[WORDS];

vector_clock known[CPUS];	/* what comes before the CPU's next access */
vector_clock loaded[CPUS];	/* what an acquire fence would add to that */
vector_clock fenced[CPUS];	/* what it knew at its last full fence */
vector_clock last_fence, last_unlock;

bool locked;
byte pick;

hidden byte each, reads_finished;

#define max(a, b)	((a) > (b) -> (a) : (b))
#define latest(w)	memory[w].version[memory[w].newest]
#define picked(w)	memory[w].version[pick]
#define knows(c, who, when)	(known[c].upto[who] >= when)

/* Spin does not let a loop or a choice lead into or out of a d_step, hence each "skip" below. */
inline merge(into, from)
{
	for (each : 0 .. CPUS - 1) {
		into.upto[each] = max(into.upto[each], from.upto[each])
	}
}

inline store(c, w, new_value, release)
{
	d_step {
		memory[w].newest++;
		memory[w].oldest[c] = memory[w].newest;
		known[c].upto[c]++;
		latest(w).value = new_value;
		latest(w).writer = c;
		latest(w).when = known[c].upto[c];
		if
		:: release -> merge(latest(w).carried, known[c])
		:: else -> merge(latest(w).carried, fenced[c])
		fi;
		skip
	}
}

inline load(c, w, result, acquire)
{
	atomic {
		d_step {
			pick = memory[w].newest;
			do
			:: pick > memory[w].oldest[c] &&
			   !knows(c, picked(w).writer, picked(w).when) -> pick--
			:: else -> break
			od;
			skip
		}
		do
		:: pick < memory[w].newest -> pick++
		:: break
		od;
		skip;
		d_step {
			result = picked(w).value;
			memory[w].oldest[c] = pick;
			merge(loaded[c], picked(w).carried);
			if
			:: acquire -> merge(known[c], picked(w).carried)
			:: else
			fi;
			pick = 0
		}
	}
}

/* Nothing waits for its value, so it may take place at any time until a release or a fence. */
inline plain_load(c, w, result)
{
	load(c, w, result, RELAXED);
	d_step {
		known[c].upto[c]++;
		memory[w].reader = c;
		memory[w].read_when = known[c].upto[c]
	}
}

/* For a CPU that is about to overwrite the word, or to let someone else do so. */
inline check_reads_finished(c, w)
{
	d_step {
		reads_finished = knows(c, memory[w].reader, memory[w].read_when);
		assert(reads_finished)
	}
}

inline acquire_fence(c, present)
{
	d_step {
		if
		:: present -> merge(known[c], loaded[c])
		:: else
		fi;
		skip
	}
}

inline full_fence(c, present)
{
	d_step {
		if
		:: present ->
			merge(known[c], loaded[c]);
			merge(known[c], last_fence);
			merge(last_fence, known[c]);
			merge(fenced[c], known[c]);
			merge(loaded[c], known[c])
		:: else
		fi;
		skip
	}
}

inline lock(c)
{
	d_step { !locked; merge(known[c], last_unlock); locked = true }
}

inline unlock(c)
{
	d_step { merge(last_unlock, known[c]); locked = false }
}
