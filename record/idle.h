/* Tells how much of the time between a thread's unsuccessful polls it did nothing but wait.
 *
 * A short gap is the loop itself: the thread spins. In a long gap it computes or sleeps, which its
 * CPU time tells apart. Reading that takes system calls, so long gaps are gathered and judged
 * together, and a loop that spins reads it only once. */
#pragma once

#include "log/ticks.h"

struct idle_reading {
    int64_t ticks, cpu_ns, sleeps, preemptions;
};

/* One thread's. Start with a zeroed one. */
struct idle_meter {
    int64_t short_gap_ns;
    int64_t short_gap, reading_period; /* in ticks */
    int64_t last_ticks;                /* the end of the last poll */
    struct idle_reading reading;
    int64_t long_gaps, polls; /* since the reading */
    bool rested;              /* by the last verdict */
    int64_t excess_ns; /* CPU time beyond what a spin would take; older readings count less */
};

/* The gaps that one reading judged, and the part of them that was idle. In ticks. */
struct idle_verdict {
    int64_t gaps, idle;
};

/* The functions below keep errno. Any may take a reading, and then moves `last_ticks` past it. */

/* After the first poll of a run. A gap of up to `short_gap_ns` is a spin. Returns the gap since
 * the last run's last poll if that was idle, else 0. */
int64_t idle_begin(struct idle_meter *meter, int64_t short_gap_ns, int64_t start_ticks,
                   int64_t end_ticks);

/* Judges the long gaps that have gathered, unless they are too little to be worth a reading. */
struct idle_verdict idle_judge(struct idle_meter *meter);

/* After each further poll. Returns the gap before it if that was short, else 0. */
static inline int64_t idle_add(struct idle_meter *meter, int64_t start_ticks, int64_t end_ticks)
{
    int64_t gap = start_ticks > meter->last_ticks ? start_ticks - meter->last_ticks : 0;
    meter->last_ticks = end_ticks;
    meter->polls++;
    if (gap <= meter->short_gap)
        return gap;
    meter->long_gaps += gap;
    return 0;
}

/* Whether to call idle_judge now. Call it also after the poll that succeeds. */
static inline bool idle_is_due(const struct idle_meter *meter)
{
    return meter->long_gaps >= meter->reading_period;
}

static inline bool idle_was_most(struct idle_verdict verdict)
{
    return verdict.idle > verdict.gaps / 2;
}
