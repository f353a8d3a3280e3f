/* The time in MPI so far is taken off a key's total when its first range opens, and added when its
 * last one closes. So one sweep serves ranges that nest to any depth. */
#include "analysis/measure/range_times.h"

#include "analysis/model/coverage.h"
#include "analysis/model/waits.h"

struct range_timer range_timer_start(const struct run *run, const struct rank_run *rank,
                                     struct rank_tally *totals)
{
    struct range_timer timer = {run, rank, totals, sweep_start(run, rank, SWEEP_MPI)};
    struct rows rows = rank->mpi;
    if (rank->ranges.first == rank->ranges.end)
        return timer;
    if (packed_is_zero(&run->columns[COL_MPI_THREAD]))
        rows.end = min64(rows.end, rows.first + 1);
    for (int64_t row = rows.first; row < rows.end; row++)
        map_at(&timer.calling_threads, run_get(run, COL_MPI_THREAD, row), 0);
    return timer;
}

static int64_t waited_until_ns(struct range_timer *timer, int64_t ns)
{
    for (; timer->next_wait < waits_count(timer->rank); timer->next_wait++) {
        struct wait wait = waits_at(timer->rank, timer->next_wait);
        if (wait.end_ns > ns)
            return timer->waited_ns + coverage_share(wait.ns, max64(0, ns - wait.start_ns),
                                                     (struct period){wait.start_ns, wait.end_ns});
        timer->waited_ns += wait.ns;
    }
    return timer->waited_ns;
}

static void add_so_far(struct range_timer *timer, struct total *total, int64_t ns, int64_t sign)
{
    total->ns += sign * sweep_until(&timer->mpi, ns);
    total->other_ns += sign * waited_until_ns(timer, ns);
}

static void close_until(struct range_timer *timer, int64_t ns)
{
    while (timer->ends.count && timer->ends.items[0].key <= ns) {
        struct heap_item end = timer->ends.items[0];
        heap_pop(&timer->ends);
        struct total *total = tally_at(timer->totals, end.value);
        if (!--total->count)
            add_so_far(timer, total, end.key, 1);
    }
}

void range_timer_add(struct range_timer *timer, int64_t key, int64_t row)
{
    if (!map_find(&timer->calling_threads, run_get(timer->run, COL_RANGES_THREAD, row)))
        return;
    struct period range = run_period(timer->run, COL_RANGES_START, row);
    close_until(timer, range.start_ns);
    struct total *total = tally_at(timer->totals, key);
    if (!total->count++)
        add_so_far(timer, total, range.start_ns, -1);
    heap_push(&timer->ends, range.end_ns, key);
}

void range_timer_finish(struct range_timer *timer)
{
    close_until(timer, INT64_MAX);
    VEC_FREE(&timer->ends);
    map_free(&timer->calling_threads);
    sweep_free(&timer->mpi);
}
