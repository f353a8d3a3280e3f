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
    const struct clock_map *before; /* by clock: an earlier fit, whose bounds hold; or NULL */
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

/* Sets the maps' offsets to a best guess, which need not obey the constraints. Marks the clocks
 * for which that is just the prior (estimate.c). */
void estimate_offsets(const struct clock_problem *problem, double drift, bool *rests_on_prior);

/* Writes a clock's offset at each of its breakpoints, as it is without the constraints: by the
 * earlier fit, or else by the wall clocks (estimate.c). */
void estimate_prior(const struct clock_problem *problem, int clock, double drift,
                    int64_t *offset_ns);

/* The latter (wall.c). */
void wall_draw(const struct clock_problem *problem, int clock, double drift, int64_t *offset_ns);

/* Nudges the breakpoints until none of the problem's messages runs backwards, if there is room
 * (fit.c). */
void settle_offsets(const struct clock_problem *problem);

/* The most by which any message of the group may run backwards; 0 if none does (fit.c). */
int64_t settle_shortfall_ns(const struct clock_problem *problem, const struct constraint *group);

/* Which constraints to believe, and how fast an offset may change. */
struct fit_terms {
    unsigned kinds; /* a bit for each */
    double drift;
    bool settles; /* unless a finer fit is to follow */
};

/* By clock. */
struct fit_result {
    int *limits;    /* on how many sides the constraints limit its offset: only 2 gives a bound */
    bool *involved; /* it takes part in a contradiction */
};

/* Fitting and refining return false if the constraints contradict each other. */

/* Fills in the maps. After an earlier fit, `limits` is only read (fit.c). */
bool fit_maps(const struct clock_problem *problem, struct fit_terms terms,
              struct fit_result *result);

/* Whether the detail holds more than the problem's constraints (refine.c). */
bool refine_is_needed(const struct clock_problem *problem);

/* Replaces fitted maps with settled ones of up to so many segments each, which obey the detail too.
 * Gives the most by which a message may still run backwards (refine.c). */
bool refine_maps(struct clock_problem *problem, struct fit_terms terms, int64_t most_segments,
                 struct fit_result *result, int64_t *shortfall_ns);

/* Zeroed, with breakpoints 1 << shift ns apart, or as much further as keeps them few (map.c). */
struct clock_map clock_map_covering(struct clock_span span, int64_t shift, int64_t most_segments);
void clock_maps_free(struct clock_map *maps, size_t count);
