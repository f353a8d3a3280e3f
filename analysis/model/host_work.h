/* Goes forwards through a rank's host time outside MPI, cuts it into stretches, and asks a change
 * what becomes of each. The names are those that the backwalk gives. */
#pragma once

#include "analysis/model/change.h"

struct host_walk {
    const struct run *run;
    const struct change *change;
    int64_t rank;
    int64_t range; /* the first of the rank's innermost ranges that is not known to be over */

    int64_t cuda; /* the last CUDA call that held the rank */
    struct period held;
    struct period blocked, dropped; /* by that call, or by an earlier one on another thread */
};

struct host_walk host_work_start(const struct run *run, const struct change *change, int64_t rank);

/* The rank enters this CUDA call, which waits for the GPU until then. */
void host_work_enter_cuda(struct host_walk *walk, int64_t row, int64_t blocked_until_ns,
                          bool is_dropped);

/* What the change saves of a period in which no call is entered. Time that is blocked in CUDA
 * stays, since the simulation redoes that wait. `next_call` is a row of /mpi, or the rank's end. */
int64_t host_work_saving_ns(struct host_walk *walk, struct period period, int64_t next_call);

/* What is left of a time that a change multiplies by `factor`. */
static inline int64_t scaled_ns(int64_t ns, double factor)
{
    return factor == 1 ? ns : (int64_t)((double)ns * factor + 0.5);
}
