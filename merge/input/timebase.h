/* Turns a log's ticks into its CLOCK_MONOTONIC_RAW, through its LOG_CLOCK readings.
 *
 * Each reading is off by some nanoseconds, which could put a message between two processes of one
 * host out of order. But they count the same ticks, and the kernel's raw clock is a straight line
 * in them. So all logs of a clock whose readings agree with one line use that line. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "log/records.h"

/* Ticks and times are held between 0 and this, so that their sums and differences cannot wrap. */
#define TIME_LIMIT (INT64_C(1) << 61)

enum { SLOPE_BITS = 48 };

struct reading {
    int64_t ticks, raw_ns, error_ns;
};

/* A zeroed one has no reading. */
struct timebase_line {
    bool has_readings;
    struct reading first, last;
    int64_t slope; /* ns a tick, times 1 << SLOPE_BITS; 0 if unknown */
};

/* A zeroed one is empty. */
struct timebase {
    VEC(struct reading) readings;
    struct timebase_line line; /* in use for the ticks in [from, until) */
    int64_t from, until;
    int64_t error_ns; /* beside the other logs of its clock */
};

static inline int64_t time_clamp(int64_t time)
{
    return time < 0 ? 0 : time > TIME_LIMIT ? TIME_LIMIT : time;
}

/* Takes a LOG_CLOCK, unless it is impossible. */
void timebase_add(struct timebase *timebase, const struct log_record *record);

/* After the last one: drops the blurred readings, and gives the line through the rest. */
struct timebase_line timebase_finish(struct timebase *timebase);

/* Stretches a line over another's readings too. */
void timebase_widen(struct timebase_line *line, const struct timebase_line *other);

/* Readies a finished timebase with one reading or more, given its clock's line. Returns false if
 * the length of a tick had to be guessed. */
bool timebase_adopt(struct timebase *timebase, const struct timebase_line *shared);

void timebase_seek(struct timebase *timebase, int64_t ticks);

static inline int64_t timebase_on_line(const struct timebase_line *line, int64_t ticks)
{
    __int128 scaled = (__int128)(ticks - line->first.ticks) * line->slope;
    __int128 ns = line->first.raw_ns + ((scaled + (INT64_C(1) << (SLOPE_BITS - 1))) >> SLOPE_BITS);
    return ns < 0 ? 0 : ns > TIME_LIMIT ? TIME_LIMIT : (int64_t)ns;
}

/* Takes any number. */
static inline int64_t timebase_ns(struct timebase *timebase, int64_t ticks)
{
    ticks = time_clamp(ticks);
    if (ticks < timebase->from || ticks >= timebase->until)
        timebase_seek(timebase, ticks);
    return timebase_on_line(&timebase->line, ticks);
}

/* The end of what began at `ticks`. */
static inline int64_t timebase_end_ns(struct timebase *timebase, int64_t ticks, int64_t duration)
{
    return timebase_ns(timebase, time_clamp(ticks) + time_clamp(duration));
}

void timebase_free(struct timebase *timebase);
