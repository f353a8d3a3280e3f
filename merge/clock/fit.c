/* One attempt at the maps: finds the earliest and latest time that each event can have had, moves
 * the estimate between those limits, and bounds its error by its distance from them. */
#include <math.h>

#include "engine/pool.h"
#include "merge/clock/curve.h"
#include "merge/clock/graph.h"

struct fit {
    const struct clock_problem *problem;
    struct clock_graph graph;
    int64_t *earliest_ns, *latest_ns; /* by node, on the reference clock */
    struct fit_result *result;
    bool *rests_on_prior; /* by clock */
};

/* One of two relaxations that run side by side. */
struct relaxation_task {
    const struct fit *fit;
    enum graph_way way;
    int64_t *time_ns;
    bool *involved, is_possible;
};

static int64_t earlier_limit_ns(const struct fit *fit, int chain, size_t node, enum graph_way way)
{
    int64_t raw_ns = fit->graph.raw_ns[node];
    if (!fit->problem->before || chain == fit->graph.clock_count ||
        fit->result->limits[chain] < 2 || raw_ns < fit->problem->logged[chain].first_ns ||
        raw_ns > fit->problem->logged[chain].last_ns)
        return way * GRAPH_FAR;
    const struct clock_map *map = &fit->problem->before[chain];
    int64_t error_ns = clock_error(map, raw_ns - 1, raw_ns);
    return error_ns >= CLOCK_MAX_NS
               ? way * GRAPH_FAR
               : clamp64(clock_to_reference(map, raw_ns) + way * error_ns, -GRAPH_FAR, GRAPH_FAR);
}

/* Once the limits are known it starts from the maps, within those limits. */
static int64_t starting_time_ns(const struct relaxation_task *task, int chain, size_t node)
{
    const struct fit *fit = task->fit;
    int64_t far_ns = task->way * GRAPH_FAR;
    if (!fit->latest_ns)
        return earlier_limit_ns(fit, chain, node, task->way);
    int64_t guess_ns = chain < fit->graph.clock_count
                           ? clock_to_reference(&fit->problem->maps[chain], fit->graph.raw_ns[node])
                           : far_ns;
    return clamp64(guess_ns, fit->earliest_ns[node], fit->latest_ns[node]);
}

static void run_relaxation(void *tasks, size_t item)
{
    struct relaxation_task *task = (struct relaxation_task *)tasks + item;
    const struct clock_graph *graph = &task->fit->graph;
    task->time_ns = memory_resize(NULL, graph->node_count, sizeof *task->time_ns);
    task->involved = memory_zeroed((size_t)graph->clock_count, sizeof *task->involved);
    for (int chain = 0; chain <= graph->clock_count; chain++)
        for (size_t node = graph->first[chain]; node < graph->first[chain + 1]; node++)
            task->time_ns[node] = starting_time_ns(task, chain, node);
    task->is_possible = graph_relax(graph, task->way, task->time_ns, task->involved);
}

/* Gives each node's time both ways, for the caller to free. False at a contradiction. */
static bool relax_both_ways(struct fit *fit, int64_t **down_ns, int64_t **up_ns)
{
    struct relaxation_task tasks[] = {{fit, GRAPH_DOWN}, {fit, GRAPH_UP}};
    pool_run(COUNT_OF(tasks), run_relaxation, tasks);
    const struct relaxation_task *deciding = tasks[0].is_possible ? &tasks[1] : &tasks[0];
    for (int clock = 0; clock < fit->graph.clock_count; clock++)
        fit->result->involved[clock] |= deciding->involved[clock];
    free(tasks[0].involved);
    free(tasks[1].involved);
    *down_ns = tasks[0].time_ns;
    *up_ns = tasks[1].time_ns;
    return deciding->is_possible;
}

/* The mean of two possible answers is possible too, and favours neither end of a message. */
static bool make_possible(struct fit *fit)
{
    int64_t *down_ns, *up_ns;
    bool possible = relax_both_ways(fit, &down_ns, &up_ns);
    for (int clock = 0; possible && clock < fit->graph.clock_count; clock++) {
        const struct clock_map *map = &fit->problem->maps[clock];
        for (int64_t breakpoint = 0; breakpoint <= map->segments; breakpoint++) {
            int64_t raw_ns = breakpoint_ns(map, breakpoint),
                    odd_ns = map->offset_ns[breakpoint] % 2;
            size_t node = graph_node(&fit->graph, clock, raw_ns);
            map->offset_ns[breakpoint] =
                (down_ns[node] - raw_ns) / 2 + (up_ns[node] - raw_ns) / 2 + odd_ns;
        }
    }
    free(down_ns);
    free(up_ns);
    return possible;
}

/* The breakpoints around a clock's events, each as its distance from `base_ns`. */
static struct curve find_corrected(const struct fit *fit, int clock, const int64_t *base_ns)
{
    const struct clock_map *map = &fit->problem->maps[clock];
    struct clock_span logged = fit->problem->logged[clock];
    struct curve kept = {0};
    int64_t next = 0;
    for (size_t node = fit->graph.first[clock]; node < fit->graph.first[clock + 1]; node++) {
        int64_t raw_ns = fit->graph.raw_ns[node], segment = segment_at(map, raw_ns);
        if (raw_ns == breakpoint_ns(map, segment) || raw_ns == breakpoint_ns(map, segment + 1) ||
            raw_ns == logged.first_ns || raw_ns == logged.last_ns)
            continue;
        for (next = max64(next, segment); next <= segment + 1; next++)
            VEC_PUSH(&kept, (struct offset_sample){breakpoint_ns(map, next),
                                                   map->offset_ns[next] - base_ns[next]});
    }
    return kept;
}

/* The earlier fit knew the evidence beyond this one's ends. */
static void restore_ends(const struct fit *fit, int clock, struct clock_span corrected)
{
    const struct clock_map *map = &fit->problem->maps[clock];
    for (int64_t i = 0; i <= map->segments; i++) {
        int64_t raw_ns = breakpoint_ns(map, i);
        if (raw_ns >= corrected.first_ns && raw_ns <= corrected.last_ns)
            continue;
        size_t node = graph_node(&fit->graph, clock, raw_ns);
        map->offset_ns[i] = clamp64(clock_to_reference(&fit->problem->before[clock], raw_ns),
                                    fit->earliest_ns[node], fit->latest_ns[node]) -
                            raw_ns;
    }
}

/* Where a clock has no events, nothing has corrected the estimate. A straight line between the
 * corrected parts is better, and just as possible. A clock that rests on its prior goes on
 * following it: the line is that of the distance between them, and level beyond its ends. */
static void bridge_silences(const struct fit *fit, int clock)
{
    const struct clock_map *map = &fit->problem->maps[clock];
    int64_t *base_ns = memory_zeroed((size_t)map->segments + 1, sizeof *base_ns);
    if (fit->rests_on_prior[clock])
        estimate_prior(fit->problem, clock, fit->graph.drift, base_ns);
    struct curve kept = find_corrected(fit, clock, base_ns);
    if (kept.count) {
        curve_draw(&kept, fit->rests_on_prior[clock] ? 0 : fit->graph.drift, map, map->offset_ns);
        for (int64_t i = 0; i <= map->segments; i++)
            map->offset_ns[i] = clock_limit(map->offset_ns[i] + base_ns[i]);
    }
    if (kept.count && fit->problem->before)
        restore_ends(fit, clock,
                     (struct clock_span){kept.items->raw_ns, kept.items[kept.count - 1].raw_ns});
    VEC_FREE(&kept);
    free(base_ns);
}

/* Settling makes sure that no message runs backwards. A group of messages lies within one segment
 * of the sender's map and one of the receiver's, so its hull speaks for all of it. Each point that
 * runs backwards pushes the four breakpoints around it apart, a little more than it needs: Motzkin
 * and Schoenberg's relaxation, which ends if there is any room. */

#define OVERSHOOT 1.5

/* Without some extra, pushes shrink to a crawl in a narrow spot. It is halved in even steps through
 * the work, for where there is less room than a real network leaves. */
enum { MOST_EXTRA_NS = 512, EXTRA_STEPS = 9 };

/* Where there is no room, the sweeps end after some seconds' work. A look at a group that has not
 * moved counts 1. */
enum { MOST_SWEEPS = 20000, MOST_WORK = 1 << 30, WORK_OF_A_CHECK = 32 };

/* A clock's segment, as an index into `moved`. */
struct group_segments {
    uint32_t sender, receiver;
};

struct settling {
    const struct clock_problem *problem;
    struct group_segments *ends; /* by group */
    int *moved;                  /* by breakpoint of all clocks: the last sweep that moved it */
    int sweep;
    int64_t work;
};

/* Times are rounded down, so only a lead of 1 ns proves the order of the points in between. */
static int64_t lead_ns(const struct clock_problem *problem, const struct constraint *constraint,
                       uint32_t i)
{
    struct hull_point point = constraint->messages.hull.points[i];
    return clock_to_reference(&problem->maps[constraint->peer], point.received_ns) -
           clock_to_reference(&problem->maps[constraint->clock], point.sent_ns);
}

/* How a time depends on the two breakpoints around it. */
struct interpolation {
    int64_t *offset_ns;
    double weights[2];
};

static struct interpolation interpolation_at(const struct clock_problem *problem, int clock,
                                             int64_t raw_ns)
{
    const struct clock_map *map = &problem->maps[clock];
    int64_t segment = segment_at(map, raw_ns);
    double part =
        (double)(raw_ns - breakpoint_ns(map, segment)) / (double)(INT64_C(1) << map->shift);
    if (clock == problem->reference)
        return (struct interpolation){map->offset_ns + segment, {0, 0}};
    return (struct interpolation){map->offset_ns + segment, {1 - part, part}};
}

static void push_apart(struct interpolation sender, struct interpolation receiver, double by_ns)
{
    double norm = 0;
    for (int i = 0; i < 2; i++)
        norm += sender.weights[i] * sender.weights[i] + receiver.weights[i] * receiver.weights[i];
    double push_ns = by_ns / norm;
    for (int i = 0; i < 2; i++) {
        sender.offset_ns[i] -= (int64_t)(push_ns * sender.weights[i]);
        receiver.offset_ns[i] += (int64_t)(push_ns * receiver.weights[i]);
    }
}

static bool settle_group(const struct clock_problem *problem, const struct constraint *constraint,
                         int extra_ns)
{
    bool pushed = false;
    for (uint32_t i = 0; i < constraint->messages.hull.count; i++) {
        struct hull_point point = constraint->messages.hull.points[i];
        int64_t lead = lead_ns(problem, constraint, i);
        if (lead >= 1)
            continue;
        push_apart(interpolation_at(problem, constraint->clock, point.sent_ns),
                   interpolation_at(problem, constraint->peer, point.received_ns),
                   OVERSHOOT * (double)(1 - lead) + extra_ns);
        pushed = true;
    }
    return pushed;
}

static bool run_sweep(struct settling *settling)
{
    const struct constraint_list *groups = &settling->problem->constraints.of[CONSTRAINT_MESSAGES];
    int extra_ns = MOST_EXTRA_NS >> (EXTRA_STEPS * settling->work / MOST_WORK);
    bool pushed = false;
    for (size_t i = 0; i < groups->count; i++) {
        int *sender = settling->moved + settling->ends[i].sender;
        int *receiver = settling->moved + settling->ends[i].receiver;
        int64_t moved = max64(max64(sender[0], sender[1]), max64(receiver[0], receiver[1]));
        if (moved < settling->sweep - 1)
            continue;
        settling->work += WORK_OF_A_CHECK;
        if (settle_group(settling->problem, &groups->items[i], extra_ns)) {
            sender[0] = sender[1] = receiver[0] = receiver[1] = settling->sweep;
            pushed = true;
        }
    }
    settling->work += max64((int64_t)groups->count, MOST_WORK / MOST_SWEEPS);
    return pushed;
}

static void start_settling(struct settling *settling)
{
    const struct clock_problem *problem = settling->problem;
    const struct constraint_list *groups = &problem->constraints.of[CONSTRAINT_MESSAGES];
    int64_t *first_breakpoint =
        memory_zeroed((size_t)problem->clock_count + 1, sizeof *first_breakpoint);
    for (int clock = 0; clock < problem->clock_count; clock++)
        first_breakpoint[clock + 1] = first_breakpoint[clock] + problem->maps[clock].segments + 1;
    settling->moved = memory_zeroed((size_t)first_breakpoint[problem->clock_count], sizeof(int));
    settling->ends = memory_zeroed(groups->count + 1, sizeof *settling->ends);
    for (size_t i = 0; i < groups->count; i++) {
        int sender = groups->items[i].clock, receiver = groups->items[i].peer;
        struct hull_point any = groups->items[i].messages.hull.points[0];
        settling->ends[i] = (struct group_segments){
            first_breakpoint[sender] + segment_at(&problem->maps[sender], any.sent_ns),
            first_breakpoint[receiver] + segment_at(&problem->maps[receiver], any.received_ns)};
    }
    free(first_breakpoint);
}

/* Pushes that cannot all be met might otherwise turn time around. */
static void keep_rising(const struct clock_map *map)
{
    int64_t most_ns = INT64_C(1) << (map->shift - 1);
    for (int64_t *at = map->offset_ns; at < map->offset_ns + map->segments; at++)
        at[1] = max64(at[1], at[0] - most_ns);
}

void settle_offsets(const struct clock_problem *problem)
{
    struct settling settling = {.problem = problem, .sweep = 1};
    start_settling(&settling);
    while (run_sweep(&settling) && settling.work < MOST_WORK)
        settling.sweep++;
    for (int clock = 0; clock < problem->clock_count; clock++)
        keep_rising(&problem->maps[clock]);
    free(settling.ends);
    free(settling.moved);
}

int64_t settle_shortfall_ns(const struct clock_problem *problem, const struct constraint *group)
{
    int64_t shortfall_ns = 0;
    for (uint32_t i = 0; i < group->messages.hull.count; i++)
        shortfall_ns = max64(shortfall_ns, -lead_ns(problem, group, i));
    return shortfall_ns;
}

/* Error bounds */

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
    double meeting = fmax(0, fmin((limit_rise_ns / (drift * length_ns) + 1) / 2, 1));
    double peak_ns = gap_ns[0] + meeting * (drift * length_ns - map_rise_ns);
    return fmax(peak_ns, fmax(gap_ns[0], gap_ns[1]));
}

static void bound_errors(const struct fit *fit, int clock)
{
    const struct clock_map *map = &fit->problem->maps[clock];
    struct clock_span logged = fit->problem->logged[clock];
    for (size_t node = fit->graph.first[clock]; node + 1 < fit->graph.first[clock + 1]; node++) {
        const int64_t *raw_ns = fit->graph.raw_ns + node;
        bool is_logged =
            raw_ns[0] < logged.last_ns ? raw_ns[1] > logged.first_ns : raw_ns[0] == logged.first_ns;
        if (!is_logged)
            continue;
        double gap_ns = fmax(widest_gap_ns(fit, map, node, GRAPH_DOWN),
                             widest_gap_ns(fit, map, node, GRAPH_UP));
        int64_t *error_ns = &map->error_ns[segment_at(map, raw_ns[0])];
        *error_ns =
            max64(*error_ns, (int64_t)fmin(gap_ns, (double)GRAPH_FAR) + 2); /* 2 for all rounding */
    }
}

static int count_limits(const struct fit *fit, int clock)
{
    size_t node = fit->graph.first[clock];
    return (fit->earliest_ns[node] > -GRAPH_FAR) + (fit->latest_ns[node] < GRAPH_FAR);
}

bool fit_maps(const struct clock_problem *problem, struct fit_terms terms,
              struct fit_result *result)
{
    struct fit fit = {.problem = problem,
                      .result = result,
                      .rests_on_prior = memory_zeroed((size_t)problem->clock_count, sizeof(bool))};
    estimate_offsets(problem, terms.drift, fit.rests_on_prior);
    graph_build(&fit.graph, problem, terms.kinds, terms.drift);
    bool possible = relax_both_ways(&fit, &fit.latest_ns, &fit.earliest_ns) && make_possible(&fit);
    for (int clock = 0; possible && clock < problem->clock_count; clock++)
        bridge_silences(&fit, clock);
    if (possible && terms.settles && terms.kinds & 1U << CONSTRAINT_MESSAGES)
        settle_offsets(problem);
    for (int clock = 0; possible && clock < problem->clock_count; clock++) {
        const struct clock_map *map = &problem->maps[clock];
        memset(map->error_ns, 0, (size_t)map->segments * sizeof *map->error_ns);
        if (!problem->before)
            result->limits[clock] = count_limits(&fit, clock);
        if (result->limits[clock] == 2 && clock != problem->reference)
            bound_errors(&fit, clock);
    }
    graph_free(&fit.graph);
    free(fit.earliest_ns);
    free(fit.latest_ns);
    free(fit.rests_on_prior);
    return possible;
}
