/* Builds the graph. Any part of the clues proves something true, so it may leave some out. */
#include "merge/clock/graph.h"

#include "engine/pool.h"
#include "merge/clock/knots.h"
#include "merge/clock/radix.h"

enum { MOST_MESSAGE_EDGES = 1 << 21 };

/* A time's place is twice its edge, plus 1 for the later end. */
#define NO_EDGE SIZE_MAX

struct builder {
    struct graph *graph;
    const struct problem *problem;
    keyed_list *times; /* by chain */
};

/* The edge gets its nodes once all times are known. */
static void link_events(struct builder *builder, int earlier_chain, int64_t earlier_ns,
                        int later_chain, int64_t later_ns)
{
    size_t place = 2 * builder->graph->edges.count;
    VEC_PUSH(&builder->times[earlier_chain], (struct keyed){earlier_ns, place});
    VEC_PUSH(&builder->times[later_chain], (struct keyed){later_ns, place + 1});
    VEC_PUSH(&builder->graph->edges, (struct edge){0, 0, earlier_chain, later_chain});
}

static void link_pings(struct builder *builder)
{
    VEC_EACH (&builder->problem->clues.of[CLUE_PING], clue) {
        link_events(builder, clue->clock, clue->ping.sent_ns, clue->peer, clue->ping.arrived_ns);
        link_events(builder, clue->peer, clue->ping.answered_ns, clue->clock,
                    clue->ping.returned_ns);
    }
}

static void link_collectives(struct builder *builder)
{
    const struct clues *clues = &builder->problem->clues;
    int hubs = builder->problem->clock_count;
    for (size_t first = 0, end; first < clues->of[CLUE_MEMBER].count; first = end) {
        end = clues_collective_end(clues, first);
        for (size_t i = first; i < end && end - first > 1; i++) {
            const struct clue *clue = &clues->of[CLUE_MEMBER].items[i];
            link_events(builder, clue->clock, clue->member.entered_ns, hubs, (int64_t)first);
            link_events(builder, hubs, (int64_t)first, clue->clock, clue->member.left_ns);
        }
    }
}

/* Whether a message was so much slower than its neighbour that it proves nothing more. */
static bool is_implied(struct hull_point point, struct hull_point neighbour, double drift)
{
    int64_t apart_ns = neighbour.sent_ns - point.sent_ns;
    int64_t slower_ns = point.received_ns - neighbour.received_ns + apart_ns;
    return (double)slower_ns > 2 * drift * (double)llabs(apart_ns);
}

static bool is_telling(const struct hull *hull, uint32_t i, double drift)
{
    const struct hull_point *point = hull->points + i;
    return !(i > 0 && is_implied(*point, point[-1], drift)) &&
           !(i + 1 < hull->count && is_implied(*point, point[1], drift));
}

static void link_messages(struct builder *builder)
{
    const clue_list *groups = &builder->problem->clues.of[CLUE_MESSAGES];
    VEC_EACH (groups, clue) {
        const struct hull *hull = &clue->messages.hull;
        size_t telling = 0, share = MOST_MESSAGE_EDGES / groups->count + 1;
        for (uint32_t i = 0; i < hull->count; i++)
            telling += is_telling(hull, i, builder->graph->drift);
        size_t stride = telling / (share + 1) + 1, seen = stride / 2;
        for (uint32_t i = 0; i < hull->count; i++)
            if (is_telling(hull, i, builder->graph->drift) && ++seen % stride == 0)
                link_events(builder, clue->clock, hull->points[i].sent_ns, clue->peer,
                            hull->points[i].received_ns);
    }
}

static void link_all(struct builder *builder, unsigned kinds)
{
    if (kinds & 1U << CLUE_PING)
        link_pings(builder);
    if (kinds & 1U << CLUE_MEMBER)
        link_collectives(builder);
    if (kinds & 1U << CLUE_MESSAGES)
        link_messages(builder);
}

static void list_landmarks(const struct problem *problem, int clock, keyed_list *times)
{
    const struct clock_map *map = &problem->maps[clock];
    struct span logged = problem->logged[clock];
    for (int64_t knot = 0; knot <= map->segments; knot++)
        VEC_PUSH(times, (struct keyed){knots_time(map, knot), NO_EDGE});
    if (logged.first_ns <= logged.last_ns) {
        VEC_PUSH(times, (struct keyed){logged.first_ns, NO_EDGE});
        VEC_PUSH(times, (struct keyed){logged.last_ns, NO_EDGE});
    }
}

static void sort_chain(void *times, size_t chain)
{
    radix_sort((keyed_list *)times + chain);
}

static void make_chain(struct graph *graph, keyed_list *times)
{
    VEC_EACH (times, time) {
        if (time == times->items || time->key != time[-1].key)
            graph->raw_ns[graph->node_count++] = time->key;
        if (time->place == NO_EDGE)
            continue;
        struct edge *edge = &graph->edges.items[time->place / 2];
        *(time->place % 2 ? &edge->later : &edge->earlier) = (uint32_t)graph->node_count - 1;
    }
}

/* Consumes the lists. */
static void make_nodes(struct graph *graph, keyed_list *times)
{
    size_t most = 0;
    for (int chain = 0; chain <= graph->clock_count; chain++)
        most += times[chain].count;
    graph->raw_ns = memory_zeroed(most + 1, sizeof *graph->raw_ns);
    graph->first = memory_zeroed((size_t)graph->clock_count + 2, sizeof *graph->first);
    for (int chain = 0; chain <= graph->clock_count; chain++) {
        make_chain(graph, &times[chain]);
        graph->first[chain + 1] = graph->node_count;
        VEC_FREE(&times[chain]);
    }
    free(times);
}

void graph_build(struct graph *graph, const struct problem *problem, unsigned kinds, double drift)
{
    *graph = (struct graph){problem->clock_count, problem->reference, drift};
    keyed_list *times = memory_zeroed((size_t)problem->clock_count + 1, sizeof *times);
    for (int clock = 0; clock < problem->clock_count; clock++)
        list_landmarks(problem, clock, &times[clock]);
    link_all(&(struct builder){graph, problem, times}, kinds);
    pool_run((size_t)problem->clock_count + 1, sort_chain, times);
    make_nodes(graph, times);
}

void graph_free(struct graph *graph)
{
    free(graph->first);
    free(graph->raw_ns);
    VEC_FREE(&graph->edges);
}

size_t graph_node(const struct graph *graph, int chain, int64_t raw_ns)
{
    size_t node = graph->first[chain];
    for (size_t left = graph->first[chain + 1] - node; left > 1; left -= left / 2)
        node += graph->raw_ns[node + left / 2] <= raw_ns ? left / 2 : 0;
    return node;
}
