#include "merge/clock/graph.h"

#include <string.h>

#include "engine/pool.h"
#include "engine/radix.h"

enum { MOST_MESSAGE_EDGES = 1 << 21 };

/* Building. Any part of the constraints proves something true, so it may leave some out. */

/* While a chain's times are sorted, each carries the end of the edge that it belongs to, if any. */
#define NO_EDGE SIZE_MAX

static size_t edge_end_pack(size_t edge, bool is_later)
{
    return 2 * edge + is_later;
}

static uint32_t *edge_end_unpack(struct clock_graph *graph, size_t packed)
{
    struct graph_edge *edge = &graph->edges.items[packed / 2];
    return packed % 2 ? &edge->later : &edge->earlier;
}

struct graph_builder {
    struct clock_graph *graph;
    const struct clock_problem *problem;
    struct radix_list *times; /* by chain */
};

/* The edge gets its nodes once all times are known. */
static void link_events(struct graph_builder *builder, int earlier_chain, int64_t earlier_ns,
                        int later_chain, int64_t later_ns)
{
    size_t edge = builder->graph->edges.count;
    VEC_PUSH(&builder->times[earlier_chain],
             (struct radix_item){earlier_ns, edge_end_pack(edge, false)});
    VEC_PUSH(&builder->times[later_chain],
             (struct radix_item){later_ns, edge_end_pack(edge, true)});
    VEC_PUSH(&builder->graph->edges, (struct graph_edge){0, 0, earlier_chain, later_chain});
}

static void link_pings(struct graph_builder *builder)
{
    VEC_EACH (&builder->problem->constraints.of[CONSTRAINT_PING], constraint) {
        link_events(builder, constraint->clock, constraint->ping.sent_ns, constraint->peer,
                    constraint->ping.arrived_ns);
        link_events(builder, constraint->peer, constraint->ping.answered_ns, constraint->clock,
                    constraint->ping.returned_ns);
    }
}

static void link_collectives(struct graph_builder *builder)
{
    const struct constraints *constraints = &builder->problem->constraints;
    int hubs = builder->problem->clock_count;
    for (size_t first = 0, end; first < constraints->of[CONSTRAINT_MEMBER].count; first = end) {
        end = constraints_collective_end(constraints, first);
        for (size_t i = first; i < end && end - first > 1; i++) {
            const struct constraint *constraint = &constraints->of[CONSTRAINT_MEMBER].items[i];
            link_events(builder, constraint->clock, constraint->member.entered_ns, hubs,
                        (int64_t)first);
            link_events(builder, hubs, (int64_t)first, constraint->clock,
                        constraint->member.left_ns);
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

static bool is_needed(const struct hull *hull, uint32_t i, double drift)
{
    const struct hull_point *point = hull->points + i;
    return !(i > 0 && is_implied(*point, point[-1], drift)) &&
           !(i + 1 < hull->count && is_implied(*point, point[1], drift));
}

static void link_messages(struct graph_builder *builder)
{
    const struct constraint_list *groups = &builder->problem->constraints.of[CONSTRAINT_MESSAGES];
    VEC_EACH (groups, constraint) {
        const struct hull *hull = &constraint->messages.hull;
        size_t needed = 0, share = MOST_MESSAGE_EDGES / groups->count + 1;
        for (uint32_t i = 0; i < hull->count; i++)
            needed += is_needed(hull, i, builder->graph->drift);
        size_t stride = needed / (share + 1) + 1, seen = stride / 2;
        for (uint32_t i = 0; i < hull->count; i++)
            if (is_needed(hull, i, builder->graph->drift) && ++seen % stride == 0)
                link_events(builder, constraint->clock, hull->points[i].sent_ns, constraint->peer,
                            hull->points[i].received_ns);
    }
}

static void link_all(struct graph_builder *builder, unsigned kinds)
{
    if (kinds & 1U << CONSTRAINT_PING)
        link_pings(builder);
    if (kinds & 1U << CONSTRAINT_MEMBER)
        link_collectives(builder);
    if (kinds & 1U << CONSTRAINT_MESSAGES)
        link_messages(builder);
}

static void list_fixed_times(const struct clock_problem *problem, int clock,
                             struct radix_list *times)
{
    const struct clock_map *map = &problem->maps[clock];
    struct clock_span logged = problem->logged[clock];
    for (int64_t breakpoint = 0; breakpoint <= map->segments; breakpoint++)
        VEC_PUSH(times, (struct radix_item){breakpoint_ns(map, breakpoint), NO_EDGE});
    if (logged.first_ns <= logged.last_ns) {
        VEC_PUSH(times, (struct radix_item){logged.first_ns, NO_EDGE});
        VEC_PUSH(times, (struct radix_item){logged.last_ns, NO_EDGE});
    }
}

static void sort_chain(void *times, size_t chain)
{
    radix_sort((struct radix_list *)times + chain);
}

static void make_chain(struct clock_graph *graph, struct radix_list *times)
{
    VEC_EACH (times, time) {
        if (time == times->items || time->key != time[-1].key)
            graph->raw_ns[graph->node_count++] = time->key;
        if (time->place != NO_EDGE)
            *edge_end_unpack(graph, time->place) = (uint32_t)graph->node_count - 1;
    }
}

/* Consumes the lists. */
static void make_nodes(struct clock_graph *graph, struct radix_list *times)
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

void graph_build(struct clock_graph *graph, const struct clock_problem *problem, unsigned kinds,
                 double drift)
{
    *graph = (struct clock_graph){problem->clock_count, problem->reference, drift};
    struct radix_list *times = memory_zeroed((size_t)problem->clock_count + 1, sizeof *times);
    for (int clock = 0; clock < problem->clock_count; clock++)
        list_fixed_times(problem, clock, &times[clock]);
    link_all(&(struct graph_builder){graph, problem, times}, kinds);
    pool_run((size_t)problem->clock_count + 1, sort_chain, times);
    make_nodes(graph, times);
}

void graph_free(struct clock_graph *graph)
{
    free(graph->first);
    free(graph->raw_ns);
    VEC_FREE(&graph->edges);
}

size_t graph_node(const struct clock_graph *graph, int chain, int64_t raw_ns)
{
    size_t node = graph->first[chain];
    for (size_t left = graph->first[chain + 1] - node; left > 1; left -= left / 2)
        node += graph->raw_ns[node + left / 2] <= raw_ns ? left / 2 : 0;
    return node;
}

/* Bellman and Ford's shortest paths, a whole chain at a time. Moving up is moving down with all
 * times negated, so here labels only fall. Each remembers the node that last lowered it; the
 * constraints contradict each other if those causes form a cycle, or would lower the reference. */

#define NO_CAUSE UINT32_MAX

enum { ROUNDS_BETWEEN_CHECKS = 16 };

struct relaxation {
    const struct clock_graph *graph;
    enum graph_way way;
    int64_t *label;
    uint32_t *cause;
    bool *lowered, *fresh; /* by chain: in this round, and in the last */
    uint32_t culprit;      /* a node whose causes show a contradiction */
};

static void lower(struct relaxation *relaxation, size_t node, int64_t label, size_t cause)
{
    relaxation->label[node] = label;
    relaxation->cause[node] = (uint32_t)cause;
    if (label <= -GRAPH_FAR)
        relaxation->culprit = (uint32_t)node;
}

static inline void pass_on(struct relaxation *relaxation, size_t from, size_t to)
{
    const struct clock_graph *graph = relaxation->graph;
    int64_t label = relaxation->label[from], elapsed_ns = graph->raw_ns[to] - graph->raw_ns[from];
    if (label >= GRAPH_FAR || label <= -GRAPH_FAR)
        return;
    label += relaxation->way * elapsed_ns + (int64_t)(graph->drift * (double)llabs(elapsed_ns)) + 1;
    if (label < relaxation->label[to])
        lower(relaxation, to, label, from);
}

static void sweep_chain(struct relaxation *relaxation, int chain)
{
    size_t first = relaxation->graph->first[chain], last = relaxation->graph->first[chain + 1] - 1;
    for (size_t node = first; node < last; node++)
        pass_on(relaxation, node, node + 1);
    for (size_t node = last; node > first; node--)
        pass_on(relaxation, node, node - 1);
}

static bool cross_edges(struct relaxation *relaxation)
{
    bool down = relaxation->way == GRAPH_DOWN, changed = false;
    VEC_EACH (&relaxation->graph->edges, edge) {
        if (!relaxation->fresh[down ? edge->later_chain : edge->earlier_chain])
            continue;
        uint32_t from = down ? edge->later : edge->earlier, to = down ? edge->earlier : edge->later;
        if (relaxation->label[from] >= relaxation->label[to])
            continue;
        int chain = down ? edge->earlier_chain : edge->later_chain;
        lower(relaxation, to, relaxation->label[from], from);
        relaxation->lowered[chain] = changed = true;
        if (chain == relaxation->graph->reference) {
            relaxation->culprit = to;
            break;
        }
    }
    return changed;
}

static bool run_round(struct relaxation *relaxation)
{
    const struct clock_graph *graph = relaxation->graph;
    size_t chains = (size_t)graph->clock_count + 1;
    memcpy(relaxation->fresh, relaxation->lowered, chains);
    memset(relaxation->lowered, false, chains);
    for (int clock = 0; clock < graph->clock_count; clock++)
        if (relaxation->fresh[clock])
            sweep_chain(relaxation, clock);
    return cross_edges(relaxation);
}

static void look_for_cycle(struct relaxation *relaxation)
{
    size_t count = relaxation->graph->node_count;
    uint32_t *walk_of = memory_zeroed(count, sizeof *walk_of);
    for (uint32_t walk = 1; walk <= count && relaxation->culprit == NO_CAUSE; walk++) {
        uint32_t node = walk - 1;
        for (; node != NO_CAUSE && !walk_of[node]; node = relaxation->cause[node])
            walk_of[node] = walk;
        if (node != NO_CAUSE && walk_of[node] == walk)
            relaxation->culprit = node;
    }
    free(walk_of);
}

static void mark_involved(struct relaxation *relaxation, bool *involved)
{
    const struct clock_graph *graph = relaxation->graph;
    int chain = 0;
    for (uint32_t node = relaxation->culprit, cause; node != NO_CAUSE; node = cause) {
        while (node < graph->first[chain] || node >= graph->first[chain + 1])
            chain += node < graph->first[chain] ? -1 : 1;
        if (chain < graph->clock_count)
            involved[chain] = true;
        cause = relaxation->cause[node];
        relaxation->cause[node] = NO_CAUSE; /* so that a cycle is walked once */
    }
}

static void negate_if_up(const struct clock_graph *graph, enum graph_way way, int64_t *time_ns)
{
    for (size_t node = 0; node < graph->node_count && way == GRAPH_UP; node++)
        time_ns[node] = -time_ns[node];
}

bool graph_relax(const struct clock_graph *graph, enum graph_way way, int64_t *time_ns,
                 bool *involved)
{
    size_t chains = (size_t)graph->clock_count + 1;
    struct relaxation relaxation = {
        .graph = graph,
        .way = way,
        .label = time_ns,
        .cause = memory_resize(NULL, graph->node_count, sizeof(uint32_t)),
        .lowered = memory_zeroed(chains, sizeof(bool)),
        .fresh = memory_zeroed(chains, sizeof(bool)),
        .culprit = NO_CAUSE,
    };
    memset(relaxation.cause, 0xff, graph->node_count * sizeof(uint32_t));
    memset(relaxation.lowered, true, chains);
    for (size_t node = graph->first[graph->reference]; node < graph->first[graph->reference + 1];
         node++)
        time_ns[node] = graph->raw_ns[node];

    negate_if_up(graph, way, time_ns);
    for (int round = 1; run_round(&relaxation) && relaxation.culprit == NO_CAUSE; round++)
        if (round % ROUNDS_BETWEEN_CHECKS == 0)
            look_for_cycle(&relaxation);
    negate_if_up(graph, way, time_ns);

    mark_involved(&relaxation, involved);
    free(relaxation.cause);
    free(relaxation.lowered);
    free(relaxation.fresh);
    return relaxation.culprit == NO_CAUSE;
}
