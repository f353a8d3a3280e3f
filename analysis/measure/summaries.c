/* Totals by name, with their spread over the ranks: MPI calls, their sites and waits, CUDA calls,
 * kernels, copies and ranges. */
#include "analysis/measure/measure.h"
#include "analysis/measure/totals.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

/* Keys: a name; a name and a site; a point and a kind of wait; then a name, or a pair of strings.
 */
enum subject { CALLS, SITES, WAIT_SITES, CUDA_CALLS, KERNELS, COPIES, RANGES, SUBJECTS };

struct summing {
    const struct run *run;
    struct tally all[SUBJECTS];
};

struct rank_summing {
    const struct run *run;
    const struct rank_run *rank;
    struct cursor calls, bytes;
    struct tally own[SUBJECTS];
    struct total *by_point; /* dense, since every call looks one up */
    struct totals_reader recorded;
    struct map range_ends; /* for once_ns() */
};

static int64_t pair_key(int64_t name, int64_t detail)
{
    return (int64_t)((uint64_t)detail << 32 | (uint64_t)name);
}

/* What remains of `ns`, a part of the call, without its share of the time between polls. */
static int64_t inside_ns(struct period call, int64_t between_ns, int64_t ns)
{
    if (between_ns && ns < call.end_ns - call.start_ns)
        between_ns = (int64_t)((double)between_ns *
                               ratio_of((double)ns, (double)(call.end_ns - call.start_ns)));
    return max64(0, ns - between_ns);
}

static int64_t call_ns(const struct rank_summing *summing, int64_t row, struct period call)
{
    const struct run *run = summing->run;
    int64_t ns = period_overlap(run->window, call.start_ns,
                                row == summing->rank->finalize ? INT64_MAX : call.end_ns);
    return inside_ns(call, run_get(run, COL_MPI_BETWEEN, row), ns);
}

/* Events of one key that overlap, by recursion or on several threads, count once. Takes them in
 * order of their starts, and returns what remains of this one's `ns`. */
static int64_t once_ns(const struct run *run, struct map *ends, int64_t key, struct period event,
                       int64_t ns)
{
    int64_t *end_ns = map_at(ends, key, INT64_MIN);
    if (*end_ns > event.start_ns)
        ns = min64(ns, period_overlap(run->window, *end_ns, event.end_ns));
    *end_ns = max64(*end_ns, event.end_ns);
    return ns;
}

/* A rank may start calling before the last has left MPI_Init. Those calls have no time in the
 * window, but they are counted, so that the counts are the program's. */
static void sum_calls(struct rank_summing *summing)
{
    const struct run *run = summing->run;
    struct map ends = {0};
    for (int64_t row = summing->rank->mpi.first; row < summing->rank->mpi.end; row++) {
        struct period call = run_period(run, COL_MPI_START, row);
        bool is_inside = !run->narrowed || period_holds(run->window, call.start_ns, call.end_ns);
        int64_t ns = is_inside ? call_ns(summing, row, call) : -1;
        if (run->coverage.is_partial)
            ns = totals_event_ns(&summing->recorded, summing->rank - run->ranks, COL_MPI_START, row,
                                 ns);
        if (ns < 0)
            continue;
        struct total *total = &summing->by_point[packed_get(&run->mpi_points, row)];
        total->count += max64(1, cursor_at(&summing->calls, row));
        total->bytes += max64(0, cursor_at(&summing->bytes, row));
        if (summing->rank->threads_overlap)
            ns = once_ns(run, &ends, run_point(run, row)->name, call, ns);
        total->ns += ns;
    }
    map_free(&ends);
}

static void sum_waits(struct rank_summing *summing)
{
    for (int64_t i = 0; i < waits_end(summing->rank); i++) {
        struct wait wait = waits_at(summing->rank, i);
        if (!wait.ns)
            continue;
        bool in_nccl = wait.kind == WAIT_IN_NCCL; /* then its kernel's name stands for the point */
        int64_t point = in_nccl ? run_get(summing->run, COL_KERNELS_NAME, wait.row)
                                : packed_get(&summing->run->mpi_points, wait.row);
        struct total *total =
            tally_at(&summing->own[WAIT_SITES], point * WAIT_KIND_COUNT + wait.kind);
        total->count++;
        total->ns += wait.ns;
        if (!in_nccl)
            summing->by_point[point].other_ns += wait.ns;
    }
}

static void add_to(struct total *sum, const struct total *part)
{
    sum->count += part->count;
    sum->bytes += part->bytes;
    sum->ns += part->ns;
    sum->other_ns += part->other_ns;
}

static void gather_points(struct rank_summing *summing)
{
    for (size_t number = 0; number < summing->run->points.count; number++) {
        const struct point *point = &summing->run->points.items[number];
        struct total *total = &summing->by_point[number];
        if (total->count && point->role != CALL_INIT) {
            add_to(tally_at(&summing->own[SITES], pair_key(point->name, point->site)), total);
            add_to(tally_at(&summing->own[CALLS], point->name), total);
        }
        *total = (struct total){0};
    }
}

/* Counts the event if it is in the window, and then returns its total; else NULL. */
static struct total *add_event(struct rank_summing *summing, enum subject subject, int64_t key,
                               enum column start, int64_t row)
{
    const struct run *run = summing->run;
    struct period event = run_period(run, start, row);
    int64_t ns = period_holds(run->window, event.start_ns, event.end_ns)
                     ? period_overlap(run->window, event.start_ns, event.end_ns)
                     : -1;
    if (run->coverage.is_partial)
        ns = totals_event_ns(&summing->recorded, summing->rank - run->ranks, start, row, ns);
    if (ns < 0)
        return NULL;
    struct total *total = tally_at(&summing->own[subject], key);
    if (subject == CUDA_CALLS)
        ns = inside_ns(event, run_get(run, COL_CUDA_BETWEEN, row), ns);
    total->count += subject == CUDA_CALLS ? max64(1, run_get(run, COL_CUDA_CALLS, row)) : 1;
    total->ns += subject == RANGES ? once_ns(run, &summing->range_ends, key, event, ns) : ns;
    return total;
}

static void add_total(void *context, const struct totals_row *row)
{
    static const enum subject subjects[TABLE_COUNT + 1] = {[TABLE_MPI] = SITES,
                                                           [TABLE_CUDA] = CUDA_CALLS,
                                                           [TABLE_KERNELS] = KERNELS,
                                                           [TABLE_MEMCPYS] = COPIES,
                                                           [TABLE_RANGES] = RANGES};
    struct rank_summing *summing = context;
    enum subject subject = subjects[row->table];
    if (!subject || (subject == RANGES && summing->run->string_traits[row->detail] & IS_OUR_SOURCE))
        return;
    int64_t detail = subject == KERNELS || subject == CUDA_CALLS ? 0 : row->detail; /* have none */
    add_to(tally_at(&summing->own[subject], pair_key(row->name, detail)), &row->total);
    if (subject == SITES)
        add_to(tally_at(&summing->own[CALLS], row->name), &row->total);
}

static int64_t range_key(const struct run *run, int64_t row)
{
    return pair_key(run_get(run, COL_RANGES_NAME, row), run_get(run, COL_RANGES_SOURCE, row));
}

static void sum_work(struct rank_summing *summing, int64_t work, int64_t *launched_ns)
{
    const struct run *run = summing->run;
    struct period period = work_period(run, work);
    bool is_copy = work_kind(work) == WORK_COPY;
    int64_t key = pair_key(WORK_GET(run, work, name),
                           is_copy ? run_get(run, COL_MEMCPYS_HOST_MEMORY, work_row(work)) : 0);
    struct total *total = add_event(summing, is_copy ? COPIES : KERNELS, key,
                                    work_columns[work_kind(work)].start, work_row(work));
    if (total && is_copy)
        total->bytes += max64(0, run_get(run, COL_MEMCPYS_BYTES, work_row(work)));
    int64_t range = WORK_GET(run, work, range);
    if (rows_hold(summing->rank->ranges, range))
        launched_ns[range - summing->rank->ranges.first] +=
            period_overlap(run->window, period.start_ns, period.end_ns);
}

/* The latest earlier range of the same thread that holds this one, or -1. */
static int64_t enclosing_range(const struct run *run, const struct rank_run *rank,
                               const int64_t *parents, int64_t row, int64_t latest)
{
    int64_t end_ns = run_period(run, COL_RANGES_START, row).end_ns;
    while (latest >= 0 && run_period(run, COL_RANGES_START, latest).end_ns < end_ns)
        latest = parents[latest - rank->ranges.first];
    return latest;
}

static bool is_recursive(const struct run *run, struct rows rows, const int64_t *parents,
                         int64_t row)
{
    int64_t outer = parents[row - rows.first];
    while (outer >= 0 && range_key(run, outer) != range_key(run, row))
        outer = parents[outer - rows.first];
    return outer >= 0;
}

/* Work counts for the range that launched it, and for every range around that. */
static void sum_launched(struct rank_summing *summing, int64_t *launched_ns)
{
    const struct run *run = summing->run;
    struct rows rows = summing->rank->ranges;
    int64_t *parents = memory_zeroed(rows.end - rows.first + 1, sizeof *parents);
    struct map latest = {0}; /* by thread */
    for (int64_t row = rows.first; row < rows.end; row++) {
        int64_t *before = map_at(&latest, run_get(run, COL_RANGES_THREAD, row), -1);
        parents[row - rows.first] = enclosing_range(run, summing->rank, parents, row, *before);
        *before = row;
    }
    for (int64_t row = rows.end - 1; row >= rows.first; row--) {
        int64_t ns = launched_ns[row - rows.first], parent = parents[row - rows.first];
        if (parent >= 0)
            launched_ns[parent - rows.first] += ns;
        if (ns && !run_has_trait(run, COL_RANGES_SOURCE, row, IS_OUR_SOURCE) &&
            !is_recursive(run, rows, parents, row))
            tally_at(&summing->own[RANGES], range_key(run, row))->other_ns += ns;
    }
    map_free(&latest);
    free(parents);
}

static void sum_gpu_and_ranges(struct rank_summing *summing)
{
    const struct run *run = summing->run;
    const struct rank_run *rank = summing->rank;
    for (int64_t row = rank->cuda.first; row < rank->cuda.end; row++)
        if (run_get(run, COL_CUDA_MPI, row) < 0)
            add_event(summing, CUDA_CALLS, run_get(run, COL_CUDA_NAME, row), COL_CUDA_START, row);
    for (int64_t row = rank->ranges.first, seen = 0; row < rank->ranges.end; row++)
        if (!run_skips_range(run, row, &seen) &&
            !run_has_trait(run, COL_RANGES_SOURCE, row, IS_OUR_SOURCE))
            add_event(summing, RANGES, range_key(run, row), COL_RANGES_START, row);
    map_free(&summing->range_ends);
    int64_t *launched_ns =
        memory_zeroed(rank->ranges.end - rank->ranges.first + 1, sizeof *launched_ns);
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++)
        for (int64_t row = rank->work[kind].first; row < rank->work[kind].end; row++)
            sum_work(summing, work_of(kind, row), launched_ns);
    if (summing->own[KERNELS].totals.count || summing->own[COPIES].totals.count)
        sum_launched(summing, launched_ns);
    free(launched_ns);
}

static void sum_ranks(void *context, struct rows ranks)
{
    struct summing *shared = context;
    const struct run *run = shared->run;
    struct rank_summing summing = {run,
                                   NULL,
                                   timeline_cursor(run->timeline, COL_MPI_CALLS),
                                   timeline_cursor(run->timeline, COL_MPI_BYTES),
                                   .by_point =
                                       memory_zeroed(run->points.count + 1, sizeof(struct total)),
                                   .recorded = {run}};
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        summing.rank = &run->ranks[rank];
        if (!summing.rank->selected)
            continue;
        sum_calls(&summing);
        sum_waits(&summing);
        gather_points(&summing);
        sum_gpu_and_ranges(&summing);
        totals_visit(&summing.recorded, rank, add_total, &summing);
        for (int subject = 0; subject < SUBJECTS; subject++)
            tally_add_rank(&shared->all[subject], &summing.own[subject], rank);
    }
    cursor_free(&summing.calls);
    cursor_free(&summing.bytes);
    totals_reader_free(&summing.recorded);
    free(summing.by_point);
}

static void name_summary(struct results *results, enum subject subject, struct summary *summary)
{
    const struct run *run = results->run;
    int64_t key = summary->key;
    if (subject == WAIT_SITES && key % WAIT_KIND_COUNT == WAIT_IN_NCCL) {
        key /= WAIT_KIND_COUNT;
    } else if (subject == WAIT_SITES) {
        const struct point *point = &run->points.items[key / WAIT_KIND_COUNT];
        key = pair_key(point->name, point->site);
    }
    summary->name = timeline_string(run->timeline, (uint32_t)key);
    summary->detail = timeline_string(run->timeline, key >> 32);
    if (subject == WAIT_SITES)
        summary->kind = wait_kind_names[summary->key % WAIT_KIND_COUNT];
}

void summaries_measure(struct results *results)
{
    struct summaries *lists[SUBJECTS] = {
        &results->calls,   &results->sites,  &results->wait_sites, &results->cuda_calls,
        &results->kernels, &results->copies, &results->ranges};
    struct summing summing = {results->run};
    int64_t ranks = results->run->selected_count;
    pool_for(results->run->rank_count, 1, sum_ranks, &summing);
    for (int subject = 0; subject < SUBJECTS; subject++) {
        VEC_EACH (&summing.all[subject].totals, total) {
            struct summary summary = tally_summary(total, ranks);
            name_summary(results, subject, &summary);
            *(subject == RANGES ? &summary.gpu_ns : &summary.wait_ns) = total->other_ns / ranks;
            VEC_PUSH(lists[subject], summary);
        }
        summaries_sort(lists[subject]);
        tally_free(&summing.all[subject]);
    }
}
