/* One GPU's samples on their way to the log. CUPTI does not say how many it lost, so they are
 * counted from the holes in time between those that came. For the sampler's thread. */
#pragma once

#include "cupti/device.h"
#include "metrics/sampled.h"

struct series {
    const struct device *device;
    int64_t interval_ticks;
    int64_t began_ticks, reached_ticks; /* of this stretch; all up to the second is accounted for */
    int64_t kept, lost, untimed, overflows;
};

/* Around each stretch of time in which samples are due. */
void series_begin(struct series *series);
void series_end(struct series *series, int64_t end_ticks);

/* Shares are in percent, the rest in bytes; NaN if not counted. */
void series_add(struct series *series, uint64_t start_ticks, uint64_t end_ticks,
                const double values[SAMPLED_COUNT]);

void series_count_overflow(struct series *series);

/* Says what was lost, if anything. */
void series_finish(const struct series *series);
