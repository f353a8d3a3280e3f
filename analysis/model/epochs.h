/* The epochs of one-sided communication, gathered from /epochs and the calls that follow. */
#pragma once

#include "analysis/model/linker.h"

/* One rank's epoch towards one other, by rows of /mpi. */
struct epoch {
    enum log_epoch_kind kind;
    int64_t window, rank, peer; /* the peer of MPI_Win_lock_all is -1 */
    int64_t opened, closed;     /* closed is -1 if it never was */
    int64_t held_ns;            /* a lock was granted by then, whatever the MPI */
};

/* A call in which a lock may have been asked for: MPI may put that off until the epoch's end. */
struct locking_call {
    int64_t row, target; /* -1 for all */
    int64_t epoch;       /* a place in `all` */
};

struct epochs {
    VEC(struct epoch) all; /* by rank, then time */
    VEC(struct locking_call) locking_calls;
};

/* On the way, it tells the linker which calls may have needed their targets' progress. */
struct epochs epochs_read(struct linker *linker);
void epochs_free(struct epochs *epochs);
