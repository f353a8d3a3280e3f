#include "analysis/model/neighbors.h"

#include "analysis/model/progress.h"
#include "analysis/model/topology.h"

struct neighborhood {
    struct link_batch *batch;
    struct topology topology;
    const struct collective_part *parts; /* of the collective at hand */
    size_t count;
    const struct collective_part **by_rank; /* may hold an earlier collective's */
    int64_t *bytes;                         /* by rank: what it sends, and what its sources do */
};

static const struct collective_part *part_of(const struct neighborhood *exchange, int64_t rank)
{
    const struct collective_part *part = rank < 0 ? NULL : exchange->by_rank[rank];
    return part && part->collective == exchange->parts->collective ? part : NULL;
}

/* Without a topology: a member returns soon after its last neighbour comes, so that is taken to be
 * the last other member to enter before it returned. */
static void guess_neighbor(const struct neighborhood *exchange, const struct collective_part *part)
{
    if (part->done < 0)
        return;
    int64_t end_ns = run_period(exchange->batch->linker->run, COL_MPI_START, part->done).end_ns;
    size_t entered = FIRST_AFTER(exchange->parts, exchange->count, position, end_ns);
    entered -= exchange->parts + entered == part + 1;
    if (entered)
        link_batch_add(exchange->batch, part->done,
                       (struct link){exchange->parts[entered - 1].start, WAIT_LATE_SENDER});
}

/* A source that came after the call had returned had nothing to send. Either end may also have
 * needed the other to be in MPI. */
static void link_edge(const struct neighborhood *exchange, const struct collective_part *from,
                      const struct collective_part *to)
{
    struct linker *linker = exchange->batch->linker;
    const struct run *run = linker->run;
    int64_t source = run_rank_of(run, from->start), rank = run_rank_of(run, to->start);
    if (to->done >= 0 && linker_came_in_time(linker, to->done, from->start))
        link_completion(exchange->batch, to->start, to->done,
                        (struct link){from->start, WAIT_LATE_SENDER});
    if (to->done >= 0 && from->start != from->done)
        progress_suspect(linker, to->done, source, exchange->bytes[rank], from->start, from->done);
    if (from->done >= 0)
        progress_suspect(linker, from->done, rank, exchange->bytes[source], -1, to->done);
}

static void link_exchange(struct neighborhood *exchange)
{
    const struct run *run = exchange->batch->linker->run;
    const struct collective_part *parts = exchange->parts, *end = parts + exchange->count;
    for (const struct collective_part *part = parts; part < end; part++)
        exchange->by_rank[run_rank_of(run, part->start)] = part;
    for (const struct collective_part *part = parts; part < end; part++) {
        int64_t rank = run_rank_of(run, part->start);
        struct rows edges = topology_sources(&exchange->topology, part->comm, rank);
        exchange->bytes[rank] = part->bytes;
        for (int64_t i = edges.first; i < edges.end; i++) {
            const struct collective_part *from =
                part_of(exchange, exchange->topology.items[i].source);
            exchange->bytes[rank] += from ? from->bytes / (edges.end - edges.first) : 0;
        }
    }
    for (const struct collective_part *part = parts; part < end; part++) {
        struct rows edges =
            topology_sources(&exchange->topology, part->comm, run_rank_of(run, part->start));
        if (edges.first == edges.end)
            guess_neighbor(exchange, part);
        for (int64_t i = edges.first; i < edges.end; i++) {
            const struct collective_part *from =
                part_of(exchange, exchange->topology.items[i].source);
            if (from && from != part)
                link_edge(exchange, from, part);
        }
    }
}

void neighbors_link(struct link_batch *batch)
{
    const struct linker *linker = batch->linker;
    const struct collective_part *parts = linker->exchanges.items;
    int64_t ranks = linker->run->rank_count;
    struct neighborhood exchange = {batch, topology_read(linker->run->timeline),
                                    .by_rank =
                                        memory_zeroed(ranks + 1, sizeof(struct collective_part *)),
                                    .bytes = memory_zeroed(ranks + 1, sizeof(int64_t))};
    for (size_t first = 0, end = 0; first < linker->exchanges.count; first = end) {
        while (end < linker->exchanges.count && parts[end].collective == parts[first].collective)
            end++;
        exchange.parts = parts + first;
        exchange.count = end - first;
        link_exchange(&exchange);
    }
    VEC_FREE(&exchange.topology);
    free(exchange.by_rank);
    free(exchange.bytes);
}
