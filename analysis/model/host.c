/* What a rank's host does outside MPI: which range it is in, and when CUDA holds it up. */
#include "analysis/model/stages.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

struct enclosing_range {
    int64_t end_ns, name;
};

struct flattening {
    struct spans *innermost;
    VEC(struct enclosing_range) open;
    int64_t now_ns;
};

static void find_stalls(const struct run *run, struct rank_run *rank)
{
    for (int64_t row = rank->cuda.first; row < rank->cuda.end; row++) {
        int64_t work = work_awaited(run, rank, row);
        if (work < 0)
            continue;
        struct period call = run_period(run, COL_CUDA_START, row);
        int64_t until_ns = min64(call.end_ns, work_period(run, work).end_ns);
        if (until_ns > call.start_ns)
            spans_push(&rank->stalls, call.start_ns, until_ns, work);
    }
    spans_seal(&rank->stalls);
}

static uint64_t thread_bit(const struct run *run, enum column threads, int64_t row)
{
    return UINT64_C(1) << (uint64_t)run_get(run, threads, row) % 64;
}

/* The main thread and those that call MPI or CUDA. What others do holds up no other rank. */
static uint64_t working_threads(const struct run *run, const struct rank_run *rank)
{
    uint64_t threads = 1;
    for (int64_t row = rank->mpi.first; row < rank->mpi.end; row++)
        threads |= thread_bit(run, COL_MPI_THREAD, row);
    for (int64_t row = rank->cuda.first; row < rank->cuda.end; row++)
        threads |= thread_bit(run, COL_CUDA_THREAD, row);
    return threads;
}

static void flatten_until(struct flattening *flattening, int64_t ns)
{
    while (flattening->open.count && flattening->now_ns < ns) {
        struct enclosing_range top = flattening->open.items[flattening->open.count - 1];
        int64_t end_ns = min64(top.end_ns, ns);
        if (end_ns > flattening->now_ns)
            spans_push(flattening->innermost, flattening->now_ns, end_ns, top.name);
        flattening->now_ns = max64(flattening->now_ns, end_ns);
        flattening->open.count -= top.end_ns <= ns;
    }
    flattening->now_ns = max64(flattening->now_ns, ns);
}

/* The innermost range is the last to have started of those that are open. An OS call is no
 * better a name than the range around it. */
static void find_innermost(const struct run *run, struct rank_run *rank)
{
    struct flattening flattening = {&rank->innermost, .now_ns = INT64_MIN};
    uint64_t threads = rank->ranges.first < rank->ranges.end ? working_threads(run, rank) : 0;
    for (int64_t row = rank->ranges.first; row < rank->ranges.end; row++) {
        if (run_has_trait(run, COL_RANGES_SOURCE, row, IS_OUR_SOURCE) ||
            !(threads & thread_bit(run, COL_RANGES_THREAD, row)))
            continue;
        struct period range = run_period(run, COL_RANGES_START, row);
        flatten_until(&flattening, range.start_ns);
        if (flattening.open.count && run_has_trait(run, COL_RANGES_SOURCE, row, IS_OS_SOURCE))
            continue;
        VEC_PUSH(&flattening.open,
                 (struct enclosing_range){range.end_ns, run_get(run, COL_RANGES_NAME, row)});
    }
    flatten_until(&flattening, INT64_MAX);
    spans_seal(&rank->innermost);
    VEC_FREE(&flattening.open);
}

static void describe_ranks(void *context, struct rows ranks)
{
    struct run *run = context;
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        find_stalls(run, &run->ranks[rank]);
        find_innermost(run, &run->ranks[rank]);
    }
}

void host_describe(struct run *run)
{
    pool_for(run->rank_count, 1, describe_ranks, run);
}
