/* A sweep through a rank's time that adds up how much of it some kind of event takes. Events that
 * overlap count once, and a run of polls counts for its time inside them, spread evenly. It only
 * moves forward. */
#pragma once

#include "analysis/model/run.h"

enum sweep_kind {
    SWEEP_MPI,      /* as far as it holds the rank; MPI_Finalize lasts to the window's end */
    SWEEP_DELAYS,   /* mpiprof's own measurements */
    SWEEP_KERNELS,  /* the program's compute kernels */
    SWEEP_BLOCKING, /* its CUDA calls that wait for the GPU, or take long */
    SWEEP_LAUNCHES, /* its other CUDA calls */
    SWEEP_NCCL,     /* NCCL's kernels */
};

struct open_polls {
    int64_t end_ns;
    double density;
};

struct time_sweep {
    const struct run *run;
    const struct rank_run *rank;
    enum sweep_kind kind;
    struct rows left; /* of its table, or places in `order` */
    const struct packed *order;
    struct period next; /* the first of those, or it starts at INT64_MAX */
    int64_t now_ns, solid_until_ns, solid_ns;
    VEC(struct open_polls) polls;
    double polled_ns;
};

struct time_sweep sweep_start(const struct run *run, const struct rank_run *rank,
                              enum sweep_kind kind);

/* The time that they take from the window's start until `ns`, or until an earlier question's, if
 * later. */
int64_t sweep_until(struct time_sweep *sweep, int64_t ns);

static inline int64_t sweep_within(struct time_sweep *sweep, int64_t start_ns, int64_t end_ns)
{
    int64_t before_ns = sweep_until(sweep, start_ns);
    return sweep_until(sweep, end_ns) - before_ns;
}

/* Moves on to the start of the next event, and makes the one after it the next. */
void sweep_skip(struct time_sweep *sweep);

void sweep_free(struct time_sweep *sweep);
