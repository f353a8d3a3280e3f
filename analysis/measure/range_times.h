/* How much of a rank's ranges it spent in MPI, and waiting there. Ranges of one key that overlap
 * count once. Those of a thread that makes no MPI call have none. */
#pragma once

#include "analysis/measure/tally.h"
#include "analysis/model/sweep.h"
#include "engine/heap.h"

struct range_timer {
    const struct run *run;
    const struct rank_run *rank;
    struct rank_tally *totals; /* `ns` in MPI, `other_ns` waiting, and `count` ranges now open */
    struct time_sweep mpi;
    struct heap ends; /* of the open ranges, with their keys */
    struct map calling_threads;
    int64_t next_wait, waited_ns; /* the first wait that is not over, and the sum of the others */
};

struct range_timer range_timer_start(const struct run *run, const struct rank_run *rank,
                                     struct rank_tally *totals);

/* Takes rows of /ranges in order. */
void range_timer_add(struct range_timer *timer, int64_t key, int64_t row);

void range_timer_finish(struct range_timer *timer);
