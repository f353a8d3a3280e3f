/* Which calls hold up a rank that has several threads. The analysis gives a rank one time line, so
 * it must know when a thread's waiting is the rank's.
 *
 * A listener is a thread that stays in MPI while another goes on making calls. It never holds the
 * rank, and nor do the polls of a thread that only watches the GPU. Any other thread's call holds
 * the rank from the last moment at which an earlier thread was seen at work, by entering a call.
 * In ms:
 *
 *     thread 0   computes 0-30, MPI_Send 30-31, MPI_Send at 100
 *     thread 1   computes 0-10, MPI_Recv 10-80    holds the rank 30-80
 *     thread 2   MPI_Recv 0-100                   listens
 *
 * The answers are kept as rows, so they still hold when the run's times are changed. */
#pragma once

#include "analysis/model/run.h"

/* A row of /mpi or of /cuda. */
struct call_ref {
    enum column start; /* COL_MPI_START or COL_CUDA_START */
    int64_t row;
};

struct rank_threads {
    int64_t first_mpi, first_cuda;
    struct packed mpi_holds, cuda_holds; /* for each call, from the first; see threads.c */
    struct packed holding_calls;         /* rows of /mpi, in the order in which they begin to */
};

/* Sets `threads` in the ranks that have several. */
void threads_find(struct run *run);
void threads_free(struct run *run);

/* The slow path of the next function. */
struct call_ref threads_look_up(const struct rank_threads *threads, struct call_ref call);

/* The call from whose entry on this one holds the rank: mostly itself. Row -1 if it never does. */
static inline struct call_ref threads_hold_entry(const struct rank_run *rank, struct call_ref call)
{
    return rank->threads ? threads_look_up(rank->threads, call) : call;
}

static inline bool threads_call_holds(const struct rank_run *rank, struct call_ref call)
{
    return threads_hold_entry(rank, call).row >= 0;
}

/* The part of the call in which it holds the rank. It may be empty, at the call's end. */
static inline struct period threads_held(const struct run *run, const struct rank_run *rank,
                                         struct call_ref call)
{
    struct period period = run_period(run, call.start, call.row);
    if (!rank->threads)
        return period;
    struct call_ref entry = threads_look_up(rank->threads, call);
    period.start_ns =
        entry.row < 0 ? period.end_ns : min64(period.end_ns, run_get(run, entry.start, entry.row));
    return period;
}
