/* The recorder's clock: the cycle counter where it is invariant and the kernel trusts it, else
 * CLOCK_MONOTONIC_RAW. The merge turns ticks into time through the log's LOG_CLOCK records. */
#pragma once

#include <time.h>

#include "arch/arch.h"
#include "base/export.h"

extern bool ticks_use_counter CORE_EXPORT(ticks_use_counter);

static inline int64_t ticks_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Valid once recorder_start has been called. */
static inline int64_t ticks_now(void)
{
    return __builtin_expect(ticks_use_counter, 1) ? arch_counter()
                                                  : ticks_read_ns(CLOCK_MONOTONIC_RAW);
}

/* About how many ticks pass in `ns`: good to a part in a thousand once the recorder has run for
 * a millisecond. */
int64_t ticks_from_ns(int64_t ns) CORE_EXPORT(ticks_from_ns);

/* The rest is for the core alone. */

void ticks_choose(void);

/* When the recorder started. */
int64_t ticks_at_start(void);

/* The inverse of ticks_from_ns. */
int64_t ticks_to_ns(int64_t ticks);

struct log_record;

/* Fills in a LOG_CLOCK for now. */
void ticks_read_clock(struct log_record *record);
