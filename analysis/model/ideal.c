/* A simulation is one thread's work. But when all ranks are in one barrier or allreduce, and their
 * GPUs are idle, they all leave it at the same simulated time, and nothing earlier can hold them up
 * again. So a long run is cut at such moments, its slices are simulated side by side, and their
 * times add up. Where that proves untrue, the run is simulated whole. */
#include "analysis/model/ideal.h"

#include <stdatomic.h>

#include "analysis/model/simulation.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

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

/* Another thread's call could be open at a cut. */
static bool has_threads(const struct run *run)
{
    return !packed_is_zero(&run->columns[COL_MPI_THREAD]) ||
           !packed_is_zero(&run->columns[COL_CUDA_THREAD]);
}

static void choose_cuts(struct ideal_slicing *slicing)
{
    const struct run *run = slicing->run;
    const struct rank_run *rank = run->ranks;
    while (!rank->recorded)
        rank++;
    int64_t wanted = has_threads(run)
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

static struct rows rows_within(const struct run *run, enum column start, struct rows rows,
                               struct period period)
{
    int64_t first = row_from(run, start, rows, period.start_ns);
    return (struct rows){first, max64(first, row_from(run, start, rows, period.end_ns))};
}

/* The collective at a cut belongs to the slices on both sides. */
static struct rank_run slice_of(const struct run *run, const struct rank_run *rank,
                                struct period period)
{
    struct rank_run slice = *rank;
    slice.mpi = rows_within(run, COL_MPI_START, rank->mpi,
                            (struct period){period.start_ns + 1, period.end_ns + 1});
    slice.mpi.first -= slice.mpi.first > rank->mpi.first;
    slice.cuda = rows_within(run, COL_CUDA_START, rank->cuda, period);
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++)
        slice.work[kind] = rows_within(run, work_columns[kind].start, rank->work[kind], period);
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

int64_t ideal_time_ns(const struct run *run)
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
