/* What the constraints prove. Each event is a node, whose time on the reference clock is unknown.
 * An edge says that one event came no later than another. A clock's nodes form a chain, along which
 * its offset drifts only so fast. Collectives are nodes between their members' entries and exits.
 */
#pragma once

#include "merge/clock/problem.h"

struct graph_edge {
    uint32_t earlier, later;
    int32_t earlier_chain, later_chain;
};

struct clock_graph {
    int clock_count, reference;
    double drift;
    /* Chain c is the nodes from first[c] up to first[c + 1], by rising time. A last chain after the
     * clocks' holds the collectives. Breakpoints and the ends of logs are nodes too. */
    size_t *first;
    int64_t *raw_ns; /* by node */
    size_t node_count;
    VEC(struct graph_edge) edges;
};

/* `kinds` has a bit for each kind of constraint to use. */
void graph_build(struct clock_graph *graph, const struct clock_problem *problem, unsigned kinds,
                 double drift);
void graph_free(struct clock_graph *graph);

/* The node of a time that is in the chain. */
size_t graph_node(const struct clock_graph *graph, int chain, int64_t raw_ns);

/* A time that nothing limits, as +GRAPH_FAR or -GRAPH_FAR. */
#define GRAPH_FAR (INT64_C(1) << 62)

enum graph_way { GRAPH_DOWN = 1, GRAPH_UP = -1 };

/* Moves the nodes' times one way, by as little as makes them all possible. The reference's are set
 * to its own. Returns false if the constraints contradict each other, and then sets `involved` for
 * the clocks on which they do. */
bool graph_relax(const struct clock_graph *graph, enum graph_way way, int64_t *time_ns,
                 bool *involved);
