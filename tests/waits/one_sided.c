/* one_sided CASE MS: in each step rank 2 keeps the others waiting for MS, in the way of CASE. */
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tests/waits/timing.h"

#define WORLD MPI_COMM_WORLD

enum { STEPS = 2, LATE = 2, HEAD_START_MS = 20 };

static MPI_Win window;
static MPI_Group late, others;
static int rank, value;
static double late_ms, waited_ms;

static void put(int target)
{
    MPI_Put(&value, 1, MPI_INT, target, rank, 1, MPI_INT, window);
}

static void access_epoch(MPI_Group targets, int target)
{
    MPI_Win_start(targets, 0, window);
    put(target);
    MPI_Win_complete(window);
}

static void exposure_epoch(MPI_Group origins, bool tests)
{
    MPI_Win_post(origins, 0, window);
    if (!tests)
        MPI_Win_wait(window);
    for (int done = !tests; !done; done ? (void)0 : sleep_ms(0.1))
        MPI_Win_test(window, &done);
}

static void active_target(const char *name)
{
    bool posts_late = IS(name, "late_post");
    if (rank == LATE)
        sleep_ms(late_ms);
    if (posts_late && rank == LATE)
        exposure_epoch(others, false);
    else if (posts_late)
        TIMED(&waited_ms, access_epoch(late, LATE));
    else if (rank == LATE)
        access_epoch(others, 0);
    else
        TIMED(&waited_ms, exposure_epoch(late, IS(name, "test")));
}

/* A type of 0 locks all. */
static void locked_put(int type, double hold_ms)
{
    if (type)
        MPI_Win_lock(type, 0, 0, window);
    else
        MPI_Win_lock_all(0, window);
    put(0);
    if (hold_ms) {
        MPI_Win_flush(0, window);
        sleep_ms(hold_ms);
    }
    if (type)
        MPI_Win_unlock(0, window);
    else
        MPI_Win_unlock_all(window);
}

/* Rank 0 is the target, and stays in MPI. */
static void contend(const char *name)
{
    int held =
        IS(name, "shared") || IS(name, "behind_shared") ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
    int asked = IS(name, "shared")     ? MPI_LOCK_SHARED
                : IS(name, "lock_all") ? 0
                                       : MPI_LOCK_EXCLUSIVE;
    if (rank == LATE) {
        locked_put(held, HEAD_START_MS + late_ms);
    } else if (rank) {
        sleep_ms(HEAD_START_MS);
        TIMED(&waited_ms, locked_put(asked, 0));
    }
}

static void reach_absent_target(const char *name)
{
    MPI_Request request;
    if (rank == LATE) {
        sleep_ms(late_ms);
        return;
    }
    sleep_ms(10);
    if (IS(name, "request")) {
        TIMED(&waited_ms, MPI_Rget(&value, 1, MPI_INT, LATE, 0, 1, MPI_INT, window, &request),
              MPI_Wait(&request, MPI_STATUS_IGNORE));
        return;
    }
    TIMED(&waited_ms, put(LATE),
          IS(name, "flush") ? MPI_Win_flush(LATE, window) : MPI_Win_flush_all(window));
}

int main(int argc, char **argv)
{
    static int exposed[16];
    MPI_Group all;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Win_create(exposed, sizeof exposed, sizeof *exposed, MPI_INFO_NULL, WORLD, &window);
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){LATE}, &late);
    MPI_Group_excl(all, 1, (int[]){LATE}, &others);

    const char *name = argv[1];
    bool needs_progress = strncmp(name, "flush", 5) == 0 || IS(name, "request");
    late_ms = atof(argv[2]);
    if (needs_progress)
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(WORLD);
        if (needs_progress)
            reach_absent_target(name);
        else if (IS(name, "wait") || IS(name, "test") || IS(name, "late_post"))
            active_target(name);
        else
            contend(name);
    }
    MPI_Barrier(WORLD);
    if (needs_progress)
        MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    tell_wait(rank, waited_ms);
    return MPI_Finalize();
}
