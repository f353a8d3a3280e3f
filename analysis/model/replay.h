/* Runs the window again with some of its time made free, keeping every other duration and every
 * dependency: messages, collectives, launches, stream order, NCCL's operations and blocking CUDA
 * calls.
 *
 * A rank has one clock for all its threads, so its events keep their order. An event's shift is
 * how much earlier it happens in the replay; it is never negative. */
#pragma once

#include "analysis/model/cover.h"
#include "analysis/model/links.h"
#include "base/map.h"
#include "engine/heap.h"

enum replay_kind { REPLAY_FREE_MPI, REPLAY_WITHOUT_DELAYS };

/* One rank's progress. */
struct lane {
    /* The results. Shifts count from the rank's first row, and stop at the window's end. */
    int64_t clock_ns; /* finally, when it reaches MPI_Finalize or the window's end */
    struct packed mpi_shifts, cuda_shifts, work_shifts[2];
    struct map nccl_end_shifts; /* by kernel, once known; other work keeps its duration */

    struct rank_run *rank;
    int64_t now_ns, stop_ns; /* in recorded time */
    struct cover free_time;
    int64_t free_ns;                            /* until now */
    struct rows mpi, cuda, work[2];             /* not yet reached */
    struct link_list next_links, entered_links; /* of the next MPI call, and of an open one */
    int64_t next_call_ns, next_cuda_ns, next_release_ns;
    struct heap releases; /* when calls that were entered get what they wait for */
    VEC(struct period) delays;
    size_t knot; /* for run_replayed_ns() */

    int32_t first_waiter, next_waiter;  /* lanes, plus 1 */
    int32_t *held_in;                   /* the list of waiters that it is on */
    int64_t awaited_call, awaited_cuda; /* while it is a lane's waiter; one is -1 */
    bool held, forced, finished;
    bool is_placing; /* the start of its next work is being worked out */
};

struct replay {
    struct run *run;
    enum replay_kind kind;
    struct lane *lanes;
    struct gathering *gatherings; /* by group */
    VEC(int32_t) ready;
    struct map nccl_starts; /* by member: the last replayed start of it and those before it */
    bool forced;            /* a dependency could not be kept */
};

/* `ranks` are the run's, or copies with fewer rows. REPLAY_WITHOUT_DELAYS writes their knots. */
struct replay *replay_run(struct run *run, struct rank_run *ranks, enum replay_kind kind);
void replay_free(struct replay *replay);

/* Holds the lane until `other` has made that CUDA call. */
void replay_await_launch(struct replay *replay, struct lane *lane, struct lane *other, int64_t row);

/* The GPU's side, in replay_gpu.c. When the replay's work reaches the recorded time `ns`, or its
 * end if that is earlier. It may instead hold the lane, for the partner of an NCCL kernel. */
int64_t replay_work(struct replay *replay, struct lane *lane, int64_t work, int64_t ns);

/* Once all lanes have finished: replays the rest of this one's work, for the next function. */
void replay_all_work(struct replay *replay, struct lane *lane);
struct period replay_work_period(const struct run *run, const struct lane *lane, int64_t work);
