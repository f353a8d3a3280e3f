/* How the rows on a rank's tapes become the columns of the timeline. */
#pragma once

#include "merge/job.h"

/* The width of a table's rows on tape, or 0 if it is not made rank by rank. */
size_t columns_row_fields(enum table table);

/* Whether it can be converted only once the clocks are solved. */
bool columns_needs_clocks(enum column column);

/* One column of some of a rank's rows, with the timeline's times and row numbers. */
void columns_convert(const struct job *job, const struct rank *rank, enum column column,
                     const int64_t *rows, size_t count, int64_t *values);

/* From the rank's own clock. */
static inline int64_t columns_time(const struct job *job, const struct rank *rank, int64_t raw_ns)
{
    int64_t reference_ns = clock_to_reference(&job->solution->maps[rank->clock], raw_ns);
    return (int64_t)((uint64_t)reference_ns - (uint64_t)job->origin_ns);
}
