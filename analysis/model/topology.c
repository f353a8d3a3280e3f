#include "analysis/model/topology.h"

static int64_t key_of(int64_t comm, int64_t rank)
{
    return comm * MAX_RANKS + rank;
}

static int compare_edges(const void *left, const void *right)
{
    const struct topology_edge *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->source, b->source);
}

struct topology topology_read(struct timeline *timeline)
{
    struct topology topology = {0};
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_NEIGHBORS); row++) {
        int64_t key = key_of(timeline_value(timeline, COL_NEIGHBORS_COMM, row),
                             timeline_value(timeline, COL_NEIGHBORS_RANK, row));
        VEC_PUSH(&topology,
                 (struct topology_edge){key, timeline_value(timeline, COL_NEIGHBORS_PEER, row)});
    }
    VEC_SORT(&topology, compare_edges);
    return topology;
}

struct rows topology_sources(const struct topology *topology, int64_t comm, int64_t rank)
{
    return (struct rows){(int64_t)VEC_FIRST_FROM(topology, key, key_of(comm, rank)),
                         (int64_t)VEC_FIRST_AFTER(topology, key, key_of(comm, rank))};
}
