#include "analysis/model/whatif.h"

#include <stdatomic.h>

#include "analysis/model/simulation.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

/* With free MPI. A simulation is one thread's work. But when all ranks are in one barrier or
 * allreduce, and their GPUs are idle, they all leave it at the same simulated time, and nothing
 * earlier can hold them up again. So a long run is cut at such moments, its slices are simulated
 * side by side, and their times add up. Where that proves untrue, the run is simulated whole. */

enum { MOST_SLICES = 64, CALLS_PER_SLICE = 256 /* of a rank */, CALLS_SEARCHED = 1 << 14 };

struct ideal_slicing {
    const struct run *run;
    int64_t cuts_ns[MOST_SLICES + 1], count; /* of slices */
    _Atomic int64_t total_ns;
    atomic_bool entangled;
};

/* The first row that starts at `ns` or later. */
static int64_t row_from(const struct run *run, enum column start, struct rows rows, int64_t ns)
{
    return packed_last_below(&run->columns[start], rows.first, rows.end, ns, rows.first) + 1;
}

static bool has_queued_work(const struct run *run, const struct rank_run *rank, int64_t ns)
{
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++) {
        int64_t row = row_from(run, work_columns[kind].start, rank->work[kind], ns);
        if (row > rank->work[kind].first && work_period(run, work_of(kind, row - 1)).end_ns > ns)
            return true;
        if (row == rank->work[kind].end)
            continue;
        int64_t launch = work_launch(run, rank, work_of(kind, row));
        if (launch < 0 || run_get(run, COL_CUDA_START, launch) < ns)
            return true;
    }
    return false;
}

/* Whether every rank is in the collective that has this link, as its last member enters. */
static bool holds_everyone(const struct run *run, int64_t link, int64_t ns)
{
    for (const struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        int64_t row = row_from(run, COL_MPI_START, rank->mpi, ns + 1) - 1;
        if (rank->recorded &&
            (row < rank->mpi.first || packed_get(&run->links->own, row) != link ||
             run_period(run, COL_MPI_START, row).end_ns < ns || has_queued_work(run, rank, ns)))
            return false;
    }
    return true;
}

/* A moment in the period at which the run can be cut, else its end. */
static int64_t find_cut_ns(const struct run *run, const struct rank_run *rank, struct period period)
{
    int64_t first = row_from(run, COL_MPI_START, rank->mpi, period.start_ns);
    for (int64_t row = first; row < min64(rank->mpi.end, first + CALLS_SEARCHED); row++) {
        int64_t bits = packed_get(&run->links->own, row);
        struct link link = link_unpack(bits);
        if (bits < 0 || (link.kind != WAIT_AT_BARRIER && link.kind != WAIT_AT_NXN))
            continue;
        int64_t ns = link_time(run, link);
        if (ns >= period.end_ns)
            break;
        if (ns > period.start_ns && holds_everyone(run, bits, ns))
            return ns;
    }
    return period.end_ns;
}

static void choose_cuts(struct ideal_slicing *slicing)
{
    const struct run *run = slicing->run;
    const struct rank_run *rank = run->ranks;
    while (!rank->recorded)
        rank++;
    /* Another thread's call could be open at a cut. */
    int64_t wanted = run_has_threads(run)
                         ? 1
                         : min64((rank->mpi.end - rank->mpi.first) / CALLS_PER_SLICE, MOST_SLICES);
    int64_t step_ns = (run->window.end_ns - run->window.start_ns) / max64(1, wanted);
    slicing->cuts_ns[0] = run->window.start_ns;
    for (int64_t i = 1; i < wanted; i++) {
        struct period period = {run->window.start_ns + i * step_ns,
                                run->window.start_ns + (i + 1) * step_ns};
        int64_t ns = find_cut_ns(run, rank, period);
        if (ns < period.end_ns)
            slicing->cuts_ns[++slicing->count] = ns;
    }
    slicing->cuts_ns[++slicing->count] = run->window.end_ns;
}

/* The collective at a cut belongs to the slices on both sides. */
static struct rank_run slice_of(const struct run *run, const struct rank_run *rank,
                                struct period period)
{
    struct rank_run slice = *rank;
    slice.mpi = run_rows_within(run, COL_MPI_START, rank->mpi,
                                (struct period){period.start_ns + 1, period.end_ns + 1});
    slice.mpi.first -= slice.mpi.first > rank->mpi.first;
    slice.cuda = run_rows_within(run, COL_CUDA_START, rank->cuda, period);
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++)
        slice.work[kind] = run_rows_within(run, work_columns[kind].start, rank->work[kind], period);
    return slice;
}

/* Whether any of the slice's GPU work outlasts it, as recorded or as simulated. */
static bool leaves_work(struct simulation *sim, struct actor *actor)
{
    struct rows left[WORK_KINDS] = {actor->rank->work[WORK_KERNEL], actor->rank->work[WORK_COPY]};
    for (int64_t work; (work = work_next(sim->run, left)) >= 0;) {
        int64_t end_ns = work_period(sim->run, work).end_ns;
        if (end_ns > sim->run->window.end_ns ||
            simulation_work(sim, actor, work, end_ns) > actor->clock_ns)
            return true;
    }
    return false;
}

static void simulate_slice(struct ideal_slicing *slicing, int64_t index)
{
    struct run run = *slicing->run;
    bool is_last = index + 1 == slicing->count, entangled = false;
    run.window = (struct period){slicing->cuts_ns[index], slicing->cuts_ns[index + 1]};
    struct period events = {index ? run.window.start_ns : -2 * TIMELINE_MAX_NS,
                            is_last ? 2 * TIMELINE_MAX_NS : run.window.end_ns};
    struct rank_run *ranks = memory_zeroed(run.rank_count, sizeof *ranks);
    for (int64_t rank = 0; rank < run.rank_count; rank++)
        ranks[rank] = slice_of(&run, &run.ranks[rank], events);

    struct simulation *sim = simulation_run(&run, ranks, SIMULATE_FREE_MPI);
    int64_t end_ns = run.window.start_ns;
    for (struct actor *actor = sim->actors; actor < sim->actors + run.rank_count; actor++) {
        end_ns = actor->rank->selected ? max64(end_ns, actor->clock_ns) : end_ns;
        entangled |= !is_last && leaves_work(sim, actor);
    }
    slicing->total_ns += end_ns - run.window.start_ns;
    if (entangled || sim->forced)
        slicing->entangled = true;
    simulation_free(sim);
    free(ranks);
}

static void simulate_slices(void *context, struct rows part)
{
    struct ideal_slicing *slicing = context;
    for (int64_t index = part.first; index < part.end && !slicing->entangled; index++)
        simulate_slice(slicing, index);
}

int64_t whatif_ideal_ns(const struct run *run)
{
    struct ideal_slicing sliced = {run},
                         whole = {run, {run->window.start_ns, run->window.end_ns}, 1};
    choose_cuts(&sliced);
    pool_for(sliced.count, 1, simulate_slices, &sliced);
    if (sliced.count == 1 || !sliced.entangled)
        return sliced.total_ns;
    simulate_slice(&whole, 0);
    return whole.total_ns;
}

/* Takes mpiprof's own measurements out of the run: simulates it without them, and gives every event
 * the times that it has in the simulation. */

/* One table's new times. */
struct retiming {
    struct simulation *sim;
    enum table table;
    enum column start;
    struct packed starts, durations, betweens;
};

static struct period new_period(const struct retiming *retiming, const struct actor *actor,
                                int64_t row, size_t *hint)
{
    struct period old = run_period(retiming->sim->run, retiming->start, row);
    if (retiming->table == TABLE_KERNELS || retiming->table == TABLE_MEMCPYS)
        return simulation_work_period(
            retiming->sim, actor,
            work_of(retiming->table == TABLE_MEMCPYS ? WORK_COPY : WORK_KERNEL, row));
    struct period new = {time_map_apply(&actor->rank->time_map, old.start_ns, hint)};
    size_t end_hint = *hint;
    new.end_ns = max64(new.start_ns, time_map_apply(&actor->rank->time_map, old.end_ns, &end_hint));
    /* Even a call that took no time may have to wait now. */
    if (retiming->table == TABLE_MPI && old.start_ns == old.end_ns)
        new.end_ns = max64(new.end_ns,
                           time_map_apply(&actor->rank->time_map, old.end_ns + 1, &end_hint) - 1);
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
    const struct run *run = retiming->sim->run;
    struct rows rows = timeline_rank_rows(run->timeline, retiming->table, rank);
    size_t hint = 0;
    for (int64_t row = rows.first; row < rows.end; row++) {
        struct period new = new_period(retiming, &retiming->sim->actors[rank], row, &hint);
        packed_push(&retiming->starts, new.start_ns);
        packed_push(&retiming->durations, new.end_ns - new.start_ns);
        if (retiming->table == TABLE_MPI)
            packed_push(&retiming->betweens, new_between_ns(run, row, new));
    }
}

static void retime_tables(void *context, struct rows part)
{
    struct simulation *sim = context;
    struct run *run = sim->run;
    for (int64_t i = part.first; i < part.end; i++) {
        struct retiming retiming = {sim, schema_columns[run_start_columns[i]].table,
                                    run_start_columns[i]};
        for (int64_t rank = 0; rank < run->rank_count; rank++)
            retime_rank(&retiming, rank);
        packed_replace(&run->columns[run_start_columns[i]], &retiming.starts);
        packed_replace(&run->columns[run_start_columns[i] + 1], &retiming.durations);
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

bool whatif_measure_delays(struct run *run)
{
    bool any = false;
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        struct time_sweep delays = sweep_start(run, rank, SWEEP_DELAYS);
        rank->delay_ns = sweep_until(&delays, run->window.end_ns);
        any |= rank->delay_ns > 0;
        sweep_free(&delays);
    }
    return any;
}

/* When the rank is done, in the simulation. Without MPI that is the end of its GPU work, unless the
 * window cuts that short: what its host does afterwards is no part of the run. */
static int64_t actor_end_ns(const struct simulation *sim, const struct actor *actor)
{
    const struct run *run = sim->run;
    if (run->mpi_points.count)
        return actor->rank->mpi.first < actor->rank->mpi.end ? actor->clock_ns : INT64_MIN;
    if (run->window_kind != WINDOW_GPU)
        return actor->rank->recorded ? actor->clock_ns : INT64_MIN;
    int64_t end_ns = INT64_MIN;
    struct rows left[WORK_KINDS] = {actor->rank->work[WORK_KERNEL], actor->rank->work[WORK_COPY]};
    for (int64_t work; (work = work_next(run, left)) >= 0;) {
        if (work_period(run, work).end_ns > run->window.end_ns)
            return actor->clock_ns;
        end_ns = max64(end_ns, simulation_work_period(sim, actor, work).end_ns);
    }
    return end_ns;
}

/* The window ends when the last rank gets there; another may now be the last. */
static void move_window_end(const struct simulation *sim)
{
    struct run *run = sim->run;
    int64_t end_ns = run->window.start_ns;
    for (int64_t rank = 0; rank < run->rank_count; rank++) {
        int64_t own_ns = actor_end_ns(sim, &sim->actors[rank]);
        if (own_ns <= end_ns)
            continue;
        end_ns = own_ns;
        if (run->window_kind == WINDOW_MPI && !run->narrowed)
            run->last_finalize = rank;
    }
    run->window.end_ns = end_ns;
}

void whatif_remove_delays(struct run *run)
{
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        rank->delay_wait_ns = waiting_ns(rank);
        waits_free(rank);
    }
    struct simulation *sim = simulation_run(run, run->ranks, SIMULATE_WITHOUT_DELAYS);
    for (struct actor *actor = sim->actors; actor < sim->actors + run->rank_count; actor++) {
        simulation_all_work(sim, actor);
        packed_free(&actor->mpi_shifts);
    }
    move_window_end(sim);
    pool_for(RUN_EVENT_TABLES, 1, retime_tables, sim);
    simulation_free(sim);

    links_time_groups(run);
    waits_find(run);
    nccl_find_waits(run);
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        rank->delay_wait_ns = max64(0, rank->delay_wait_ns - waiting_ns(rank));
}
