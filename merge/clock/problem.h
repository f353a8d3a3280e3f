/* What the solver's steps share. */
#pragma once

#include "merge/clock/evidence.h"

struct span {
    int64_t first_ns, last_ns; /* first_ns > last_ns if it is empty */
};

struct problem {
    struct clues clues;
    int clock_count, reference;
    struct span *logged;    /* by clock: the times that its logs cover */
    struct clock_map *maps; /* by clock: the answer. Its knots cover every clue. */
};

/* Sets the maps' offsets to a best guess, which need not obey the clues (estimate.c). */
void estimate_offsets(const struct problem *problem, double drift);

/* Nudges the offsets until no message runs backwards, or that seems impossible (settle.c). */
void settle_offsets(const struct problem *problem);

/* The most by which any message that was ever added may run backwards; 0 if none does. */
int64_t settle_shortfall_ns(const struct problem *problem);

/* By clock. */
struct verdict {
    int *limits;    /* on how many sides the clues limit its offset: only 2 gives a bound */
    bool *involved; /* it takes part in a contradiction */
};

/* Fills in the maps from the kinds of clue whose bits are set, given that no offset changes faster
 * than `drift`. Returns false if they contradict each other (fit.c). */
bool fit_maps(const struct problem *problem, unsigned kinds, double drift, struct verdict *verdict);
