#include "analysis/model/run.h"

#include "analysis/model/links.h"
#include "analysis/model/nccl.h"
#include "analysis/model/stages.h"
#include "analysis/model/waits.h"

static int select_part(struct run *run, const struct selection *selection, struct period *wanted)
{
    bool *selected = selection_ranks(selection, run->timeline);
    if (!selected)
        return -1;
    for (int64_t rank = 0; rank < run->rank_count; rank++) {
        run->ranks[rank].selected = selected[rank];
        run->selected_count += selected[rank];
    }
    int status = selection_period(selection, run->timeline, selected, wanted);
    free(selected);
    run->range = selection_range(selection, run->timeline);
    return status;
}

struct run *run_open(struct timeline *timeline, const struct selection *selection)
{
    struct run *run = memory_zeroed(1, sizeof *run);
    run->timeline = timeline;
    run->selection = *selection;
    run->rank_count = timeline_rows(timeline, TABLE_RANKS);
    run->ranks = memory_zeroed(run->rank_count + 1, sizeof *run->ranks);
    if (select_part(run, selection, &run->wanted) < 0) {
        run_free(run);
        return NULL;
    }
    coverage_read(run);
    load_ranks(run);
    return run;
}

static void build_waits(struct run *run)
{
    links_build(run);
    waits_find(run);
    nccl_match(run);
    nccl_find_waits(run);
    run->built |= RUN_WAITS;
}

/* Taking delays out of the times means knowing who waited for whom. */
static int build_events(struct run *run)
{
    load_events(run);
    if (timeline_failed(run->timeline) || window_choose(run, &run->selection, run->wanted) < 0)
        return -1;
    coverage_cut(run);
    if (delays_measure(run)) {
        build_waits(run);
        delays_remove(run);
    }
    coverage_map_gaps(run);
    run->built |= RUN_EVENTS;
    return 0;
}

int run_need(struct run *run, unsigned stages)
{
    if (stages && !(run->built & RUN_EVENTS) && build_events(run) < 0)
        return -1;
    if (stages & ~run->built & RUN_WAITS)
        build_waits(run);
    if (stages & ~run->built & RUN_HOST)
        host_describe(run);
    run->built |= stages;
    return 0;
}

struct run *run_build(struct timeline *timeline, const struct selection *selection)
{
    struct run *run = run_open(timeline, selection);
    if (!run || run_need(run, RUN_ALL) == 0)
        return run;
    run_free(run);
    return NULL;
}

void run_drop_events(struct run *run)
{
    links_free(run);
    nccl_free(run);
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        waits_free(rank);
        spans_free(&rank->stalls);
        spans_free(&rank->innermost);
        VEC_FREE(&rank->time_map);
    }
    for (int column = 0; column < COLUMN_COUNT; column++)
        packed_free(&run->columns[column]);
    packed_free(&run->mpi_points);
}

void run_free(struct run *run)
{
    if (!run)
        return;
    run_drop_events(run);
    coverage_free(run);
    VEC_FREE(&run->points);
    free(run->string_traits);
    free(run->rank_index);
    free(run->ranks);
    free(run);
}

int64_t run_recorded_ns(const struct run *run, int64_t rank, int64_t ns)
{
    const struct time_map *map = &run->ranks[rank].time_map;
    size_t passed = VEC_FIRST_AFTER(map, simulated_ns, ns);
    if (passed)
        ns += map->items[passed - 1].recorded_ns - map->items[passed - 1].simulated_ns;
    return passed < map->count ? min64(ns, map->items[passed].recorded_ns) : ns;
}

int64_t time_map_apply(const struct time_map *map, int64_t recorded_ns, size_t *hint)
{
    const struct breakpoint *points = map->items;
    while (*hint && points[*hint - 1].recorded_ns > recorded_ns)
        --*hint;
    while (*hint < map->count && points[*hint].recorded_ns <= recorded_ns)
        ++*hint;
    int64_t ns = recorded_ns;
    if (*hint)
        ns -= points[*hint - 1].recorded_ns - points[*hint - 1].simulated_ns;
    return *hint < map->count ? min64(ns, points[*hint].simulated_ns) : ns;
}

const enum column run_start_columns[RUN_EVENT_TABLES] = {
    COL_MPI_START, COL_CUDA_START, COL_KERNELS_START, COL_MEMCPYS_START, COL_RANGES_START};

void spans_seal(struct spans *spans)
{
    packed_seal(&spans->start);
    packed_seal(&spans->duration);
    packed_seal(&spans->value);
}

void spans_free(struct spans *spans)
{
    packed_free(&spans->start);
    packed_free(&spans->duration);
    packed_free(&spans->value);
}
