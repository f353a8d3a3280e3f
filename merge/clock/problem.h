/* What the solver's steps share. */
#pragma once

#include "merge/clock/evidence.h"

struct clock_span {
    int64_t first_ns, last_ns; /* first_ns > last_ns if it is empty */
};

struct clock_problem {
    struct constraints constraints;
    int clock_count, reference;
    struct clock_span *logged; /* by clock: the times that its logs cover */
    struct clock_map *maps;    /* by clock: the answer. Its breakpoints cover every constraint. */
};

static inline int64_t breakpoint_ns(const struct clock_map *map, int64_t breakpoint)
{
    return map->first_ns + (breakpoint << map->shift);
}

/* The segment that holds raw_ns, or the nearest. It begins at the breakpoint of the same number. */
static inline int64_t segment_at(const struct clock_map *map, int64_t raw_ns)
{
    int64_t segment = raw_ns <= map->first_ns ? 0 : (raw_ns - map->first_ns) >> map->shift;
    return segment < map->segments ? segment : map->segments - 1;
}

/* Sets the maps' offsets to a best guess, which need not obey the constraints (estimate.c). */
void estimate_offsets(const struct clock_problem *problem, double drift);

/* The most by which any message that was ever added may run backwards; 0 if none does (fit.c). */
int64_t settle_shortfall_ns(const struct clock_problem *problem);

/* By clock. */
struct fit_result {
    int *limits;    /* on how many sides the constraints limit its offset: only 2 gives a bound */
    bool *involved; /* it takes part in a contradiction */
};

/* Fills in the maps from the kinds of constraint whose bits are set, given that no offset changes
 * faster than `drift`. Returns false if they contradict each other (fit.c). */
bool fit_maps(const struct clock_problem *problem, unsigned kinds, double drift,
              struct fit_result *result);
