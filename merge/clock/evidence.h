/* The evidence as the solver sees it: lists of constraints, each of which says that some events on
 * one clock came before some on another, or what else is known of one clock. */
#pragma once

#include "merge/clock/detail.h"

/* In a fixed order: members by collective, all else by clock, peer and time. The hulls are borrowed
 * from the evidence. */
struct constraints {
    struct constraint_list of[CONSTRAINT_KINDS];
    int bin_shift;                /* messages were grouped in bins of 1 << bin_shift ns */
    int ping_shift, member_level; /* how far those kinds were thinned */
    size_t limit;
    const struct clock_detail *detail;
};

/* Leaves out the constraints about clocks from `clock_count` on. */
void constraints_sort(const struct clock_evidence *evidence, size_t clock_count,
                      struct constraints *constraints);
void constraints_free(struct constraints *constraints);

/* Where the members of the collective that begins at `first` end. */
size_t constraints_collective_end(const struct constraints *constraints, size_t first);
