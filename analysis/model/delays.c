/* Takes mpiprof's own measurements out of the run: replays it without them, and gives every event
 * the times that it has in the replay. */
#include "analysis/model/nccl.h"
#include "analysis/model/replay.h"
#include "analysis/model/stages.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

static const enum column starts[] = {COL_MPI_START, COL_CUDA_START, COL_KERNELS_START,
                                     COL_MEMCPYS_START, COL_RANGES_START};

/* One table's new times. */
struct retiming {
    struct replay *replay;
    enum table table;
    enum column start;
    struct packed starts, durations, betweens;
};

static struct period new_period(const struct retiming *retiming, const struct lane *lane,
                                int64_t row, size_t *knot)
{
    struct period old = run_period(retiming->replay->run, retiming->start, row);
    if (retiming->table == TABLE_KERNELS || retiming->table == TABLE_MEMCPYS)
        return replay_work_period(retiming->replay->run, lane,
                                  work_of(retiming->table == TABLE_MEMCPYS, row));
    struct period new = {run_replayed_ns(lane->rank, old.start_ns, knot)};
    size_t end_knot = *knot;
    new.end_ns = max64(new.start_ns, run_replayed_ns(lane->rank, old.end_ns, &end_knot));
    /* Even a call that took no time may have to wait now. */
    if (retiming->table == TABLE_MPI && old.start_ns == old.end_ns)
        new.end_ns = max64(new.end_ns, run_replayed_ns(lane->rank, old.end_ns + 1, &end_knot) - 1);
    return new;
}

/* A run of polls keeps its share of time between them. */
static int64_t new_between_ns(const struct run *run, int64_t row, struct period new)
{
    int64_t between_ns = run_get(run, COL_MPI_BETWEEN, row);
    int64_t old_ns = run_get(run, COL_MPI_DURATION, row), new_ns = new.end_ns - new.start_ns;
    if (!between_ns || old_ns == new_ns || between_ns > old_ns)
        return between_ns;
    return (int64_t)((double)between_ns / (double)old_ns * (double)new_ns);
}

static void retime_rank(struct retiming *retiming, int64_t rank)
{
    const struct run *run = retiming->replay->run;
    struct rows rows = timeline_rank_rows(run->timeline, retiming->table, rank);
    size_t knot = 0;
    for (int64_t row = rows.first; row < rows.end; row++) {
        struct period new = new_period(retiming, &retiming->replay->lanes[rank], row, &knot);
        packed_push(&retiming->starts, new.start_ns);
        packed_push(&retiming->durations, new.end_ns - new.start_ns);
        if (retiming->table == TABLE_MPI)
            packed_push(&retiming->betweens, new_between_ns(run, row, new));
    }
}

static void retime_tables(void *context, struct rows part)
{
    struct replay *replay = context;
    struct run *run = replay->run;
    for (int64_t i = part.first; i < part.end; i++) {
        struct retiming retiming = {replay, schema_columns[starts[i]].table, starts[i]};
        for (int64_t rank = 0; rank < run->rank_count; rank++)
            retime_rank(&retiming, rank);
        packed_replace(&run->columns[starts[i]], &retiming.starts);
        packed_replace(&run->columns[starts[i] + 1], &retiming.durations);
        if (retiming.table == TABLE_MPI)
            packed_replace(&run->columns[COL_MPI_BETWEEN], &retiming.betweens);
    }
}

static int64_t waiting_ns(const struct rank_run *rank)
{
    int64_t ns = 0;
    for (int64_t i = 0; i < waits_end(rank); i++)
        ns += waits_at(rank, i).ns;
    return ns;
}

bool delays_measure(struct run *run)
{
    bool any = false;
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        struct cover delays = cover_start(run, rank, COVER_DELAYS);
        rank->delay_ns = cover_until(&delays, run->window.end_ns);
        any |= rank->delay_ns > 0;
        cover_free(&delays);
    }
    return any;
}

/* When the rank is done, in the replay. Without MPI that is the end of its GPU work, unless the
 * window cuts that short: what its host does afterwards is no part of the run. */
static int64_t lane_end_ns(const struct run *run, const struct lane *lane)
{
    if (run->mpi_points.count)
        return lane->rank->mpi.first < lane->rank->mpi.end ? lane->clock_ns : INT64_MIN;
    if (run->window_kind != WINDOW_GPU)
        return lane->rank->recorded ? lane->clock_ns : INT64_MIN;
    int64_t end_ns = INT64_MIN;
    struct rows left[2] = {lane->rank->work[0], lane->rank->work[1]};
    for (int64_t work; (work = work_next(run, left)) >= 0;) {
        if (work_period(run, work).end_ns > run->window.end_ns)
            return lane->clock_ns;
        end_ns = max64(end_ns, replay_work_period(run, lane, work).end_ns);
    }
    return end_ns;
}

/* The window ends when the last rank gets there; another may now be the last. */
static void move_window_end(const struct replay *replay)
{
    struct run *run = replay->run;
    int64_t end_ns = run->window.start_ns;
    for (int64_t rank = 0; rank < run->rank_count; rank++) {
        int64_t own_ns = lane_end_ns(run, &replay->lanes[rank]);
        if (own_ns <= end_ns)
            continue;
        end_ns = own_ns;
        if (run->window_kind == WINDOW_MPI && !run->narrowed)
            run->last_finalize = rank;
    }
    run->window.end_ns = end_ns;
}

void delays_remove(struct run *run)
{
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        rank->delay_wait_ns = waiting_ns(rank);
        waits_free(rank);
    }
    struct replay *replay = replay_run(run, run->ranks, REPLAY_WITHOUT_DELAYS);
    for (struct lane *lane = replay->lanes; lane < replay->lanes + run->rank_count; lane++) {
        replay_all_work(replay, lane);
        packed_free(&lane->mpi_shifts);
    }
    move_window_end(replay);
    pool_for(COUNT_OF(starts), 1, retime_tables, replay);
    replay_free(replay);

    links_time_groups(run);
    waits_find(run);
    nccl_find_waits(run);
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        rank->delay_wait_ns = max64(0, rank->delay_wait_ns - waiting_ns(rank));
}
