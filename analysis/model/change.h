/* A change to the program or the machine, and the time that it would save. The run is simulated
 * again (simulation.h) with the change, through MPI, the GPU and NCCL. With no change the saving is
 * exactly 0; a change for the worse gives a negative one.
 *
 * The run needs RUN_ALL and its links. It may be a view (view.h), shallow or not. */
#pragma once

#include "analysis/model/backwalk.h"

/* Host time outside MPI in which the rank waits for no GPU work. It has one activity, and lies
 * wholly inside or outside any CUDA call. */
struct host_stretch {
    int64_t rank;
    struct period period; /* never empty */
    int64_t activity;     /* a range, the innermost; else a lead-in; else ACTIVITY_HOST */
    int64_t next_call;    /* the row of /mpi that it leads to, or -1 */
    int64_t cuda;         /* the row of /cuda that it lies in, or -1 */
};

/* The time from when GPU work was launched, and the work before it had ended, to its start. */
struct queueing {
    int64_t rank, work;
    int64_t ns;       /* above 0 */
    int64_t ahead_ns; /* with the change, it is launched this long before that work ends; or 0 */
};

/* Each callback may be NULL. Those that return a double give the factor by which that time is
 * multiplied: 1 keeps it, 0 removes it and 2 doubles it. Any thread may call them, in any order and
 * more than once for the same thing, so they must not use timeline_value() or its kin. */
struct change {
    void *context;
    double (*host)(void *context, const struct host_stretch *stretch);

    /* An MPI call's own time, from the later of its entry and its last partner's to its end. */
    double (*call)(void *context, int64_t rank, int64_t row, int64_t own_ns);

    /* A kernel or copy (work.h). Of NCCL's kernels, the time after the last partner came. */
    double (*work)(void *context, int64_t rank, int64_t work);
    double (*queueing)(void *context, const struct queueing *queueing);

    /* Whether this row of /cuda, which waits for GPU work, is left out with all its time. */
    bool (*drops_sync)(void *context, int64_t rank, int64_t row);

    bool is_exact; /* else a very large run is judged from a sample of its time (slices.h) */
};

/* By how much the window would be shorter. It runs loops of the pool (slices.c). */
int64_t change_saving_ns(const struct run *run, const struct change *change);

/* The same if the selected ranks' work were even (balance.c). */
int64_t change_balance_saving_ns(const struct run *run);
