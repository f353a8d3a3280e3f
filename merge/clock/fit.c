/* One attempt at the maps: finds the earliest and latest time that each event can have had, moves
 * the estimate between those limits, and bounds its error by its distance from them. */
#include <sys/param.h>

#include "engine/pool.h"
#include "merge/clock/curve.h"
#include "merge/clock/graph.h"
#include "merge/clock/knots.h"

struct fit {
    const struct problem *problem;
    struct graph graph;
    int64_t *earliest_ns, *latest_ns; /* by node, on the reference clock */
    bool *involved;
};

/* One of two relaxations that run side by side. */
struct side {
    const struct fit *fit;
    enum graph_way way;
    int64_t *time_ns;
    bool *involved, is_possible;
};

/* Once the limits are known it starts from the maps, within those limits. */
static int64_t starting_time_ns(const struct side *side, int chain, size_t node)
{
    const struct fit *fit = side->fit;
    int64_t far_ns = side->way * GRAPH_FAR;
    if (!fit->latest_ns)
        return far_ns;
    int64_t guess_ns = chain < fit->graph.clock_count
                           ? clock_to_reference(&fit->problem->maps[chain], fit->graph.raw_ns[node])
                           : far_ns;
    return MAX(fit->earliest_ns[node], MIN(guess_ns, fit->latest_ns[node]));
}

static void relax_side(void *sides, size_t item)
{
    struct side *side = (struct side *)sides + item;
    const struct graph *graph = &side->fit->graph;
    side->time_ns = memory_resize(NULL, graph->node_count, sizeof *side->time_ns);
    side->involved = memory_zeroed((size_t)graph->clock_count, sizeof *side->involved);
    for (int chain = 0; chain <= graph->clock_count; chain++)
        for (size_t node = graph->first[chain]; node < graph->first[chain + 1]; node++)
            side->time_ns[node] = starting_time_ns(side, chain, node);
    side->is_possible = graph_relax(graph, side->way, side->time_ns, side->involved);
}

/* Gives each node's time both ways, for the caller to free. False at a contradiction. */
static bool relax_both_ways(struct fit *fit, int64_t **down_ns, int64_t **up_ns)
{
    struct side sides[] = {{fit, GRAPH_DOWN}, {fit, GRAPH_UP}};
    pool_run(COUNT_OF(sides), relax_side, sides);
    const struct side *telling = sides[0].is_possible ? &sides[1] : &sides[0];
    for (int clock = 0; clock < fit->graph.clock_count; clock++)
        fit->involved[clock] |= telling->involved[clock];
    free(sides[0].involved);
    free(sides[1].involved);
    *down_ns = sides[0].time_ns;
    *up_ns = sides[1].time_ns;
    return telling->is_possible;
}

/* The mean of two possible answers is possible too, and favours neither end of a message. */
static bool make_possible(struct fit *fit)
{
    int64_t *down_ns, *up_ns;
    bool possible = relax_both_ways(fit, &down_ns, &up_ns);
    for (int clock = 0; possible && clock < fit->graph.clock_count; clock++) {
        const struct clock_map *map = &fit->problem->maps[clock];
        for (int64_t knot = 0; knot <= map->segments; knot++) {
            int64_t raw_ns = knots_time(map, knot), odd_ns = map->offset_ns[knot] % 2;
            size_t node = graph_node(&fit->graph, clock, raw_ns);
            map->offset_ns[knot] =
                (down_ns[node] - raw_ns) / 2 + (up_ns[node] - raw_ns) / 2 + odd_ns;
        }
    }
    free(down_ns);
    free(up_ns);
    return possible;
}

/* Where a clock has no events, nothing has corrected the estimate. A straight line between the
 * corrected parts is better, and just as possible. */
static void bridge_silences(const struct fit *fit, int clock)
{
    const struct clock_map *map = &fit->problem->maps[clock];
    struct span logged = fit->problem->logged[clock];
    curve kept = {0};
    int64_t next_knot = 0;
    for (size_t node = fit->graph.first[clock]; node < fit->graph.first[clock + 1]; node++) {
        int64_t raw_ns = fit->graph.raw_ns[node], segment = knots_segment(map, raw_ns);
        if (raw_ns == knots_time(map, segment) || raw_ns == knots_time(map, segment + 1) ||
            raw_ns == logged.first_ns || raw_ns == logged.last_ns)
            continue;
        for (next_knot = MAX(next_knot, segment); next_knot <= segment + 1; next_knot++)
            VEC_PUSH(&kept, (struct sample){knots_time(map, next_knot), map->offset_ns[next_knot]});
    }
    if (kept.count)
        curve_draw(&kept, fit->graph.drift, map, map->offset_ns);
    VEC_FREE(&kept);
}

/* How far a limit can get from the map between a node and the next: from each it may drift away at
 * the highest rate, until the two meet. */
static double widest_gap_ns(const struct fit *fit, const struct clock_map *map, size_t node,
                            enum graph_way way)
{
    const int64_t *limit_ns = (way == GRAPH_DOWN ? fit->latest_ns : fit->earliest_ns) + node;
    const int64_t *raw_ns = fit->graph.raw_ns + node;
    double gap_ns[2], drift = fit->graph.drift, length_ns = (double)(raw_ns[1] - raw_ns[0]);
    for (int i = 0; i < 2; i++)
        gap_ns[i] = way * (double)(limit_ns[i] - clock_to_reference(map, raw_ns[i]));
    double limit_rise_ns = way * (double)(limit_ns[1] - limit_ns[0] - (raw_ns[1] - raw_ns[0]));
    double map_rise_ns = limit_rise_ns - (gap_ns[1] - gap_ns[0]);
    double meeting = MAX(0, MIN((limit_rise_ns / (drift * length_ns) + 1) / 2, 1));
    double peak_ns = gap_ns[0] + meeting * (drift * length_ns - map_rise_ns);
    return MAX(peak_ns, MAX(gap_ns[0], gap_ns[1]));
}

static void bound_errors(const struct fit *fit, int clock)
{
    const struct clock_map *map = &fit->problem->maps[clock];
    struct span logged = fit->problem->logged[clock];
    for (size_t node = fit->graph.first[clock]; node + 1 < fit->graph.first[clock + 1]; node++) {
        const int64_t *raw_ns = fit->graph.raw_ns + node;
        bool is_logged =
            raw_ns[0] < logged.last_ns ? raw_ns[1] > logged.first_ns : raw_ns[0] == logged.first_ns;
        if (!is_logged)
            continue;
        double gap_ns =
            MAX(widest_gap_ns(fit, map, node, GRAPH_DOWN), widest_gap_ns(fit, map, node, GRAPH_UP));
        int64_t *error_ns = &map->error_ns[knots_segment(map, raw_ns[0])];
        *error_ns = MAX(*error_ns, (int64_t)MIN(gap_ns, GRAPH_FAR) + 2); /* 2 for all rounding */
    }
}

static int count_limits(const struct fit *fit, int clock)
{
    size_t node = fit->graph.first[clock];
    return (fit->earliest_ns[node] > -GRAPH_FAR) + (fit->latest_ns[node] < GRAPH_FAR);
}

bool fit_maps(const struct problem *problem, unsigned kinds, double drift, struct verdict *verdict)
{
    struct fit fit = {.problem = problem, .involved = verdict->involved};
    estimate_offsets(problem, drift);
    graph_build(&fit.graph, problem, kinds, drift);
    bool possible = relax_both_ways(&fit, &fit.latest_ns, &fit.earliest_ns) && make_possible(&fit);
    for (int clock = 0; possible && clock < problem->clock_count; clock++)
        bridge_silences(&fit, clock);
    if (possible && kinds & 1U << CLUE_MESSAGES)
        settle_offsets(problem);
    for (int clock = 0; possible && clock < problem->clock_count; clock++) {
        verdict->limits[clock] = count_limits(&fit, clock);
        if (verdict->limits[clock] == 2 && clock != problem->reference)
            bound_errors(&fit, clock);
    }
    graph_free(&fit.graph);
    free(fit.earliest_ns);
    free(fit.latest_ns);
    return possible;
}
