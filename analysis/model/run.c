#include "analysis/model/run.h"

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
