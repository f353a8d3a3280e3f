/* A run of which only parts were recorded. Whatever compares ranks needs them all, so it looks at
 * the time in which every selected rank kept its events, with the gaps cut out. Totals by name need
 * no other rank, so they go by each rank's own windows. */
#pragma once

#include "analysis/input/selection.h"
#include "base/vec.h"

struct run;

struct periods {
    struct period *items;
    size_t count, capacity;
};

/* Times are the timeline's. A zeroed one stands for a run that was recorded whole. */
struct coverage {
    bool is_partial;
    bool has_totals;     /* a selected rank summed some events */
    bool uses_totals;    /* and no time was selected, which sums could not follow */
    bool by_own_windows; /* no time was selected */
    struct period whole; /* the window that the run would have if it were recorded whole */
    struct periods common;
    struct rank_coverage {
        struct periods detailed, all;
        bool has_windows, has_totals;
    } * ranks;
};

/* The steps of run_build() */

/* Reads /windows, and deselects the ranks whose windows never opened, if any other's did. */
void coverage_read(struct run *run);

/* Narrows the chosen window to the common time, and moves all events so as to close its gaps. */
void coverage_cut(struct run *run);

/* Adds those gaps to each rank's time map, once the delays have been taken out. */
void coverage_map_gaps(struct run *run);

void coverage_free(struct run *run);

/* Questions */

/* The length of the window as recorded, without its gaps. */
int64_t coverage_common_ns(const struct run *run);

/* Whether the rank still kept its events when its log ended. */
bool coverage_lasts(const struct run *run, int64_t rank);

/* The time in all the rank's windows, detailed or not, within `period`; -1 if none meets it. */
int64_t coverage_within(const struct run *run, int64_t rank, struct period period);

/* What remains of a part of an event, if `left_ns` of the whole remains. */
static inline int64_t coverage_share(int64_t part_ns, int64_t left_ns, struct period whole)
{
    int64_t whole_ns = whole.end_ns - whole.start_ns;
    if (left_ns >= whole_ns || part_ns > whole_ns)
        return part_ns;
    return (int64_t)((double)part_ns / (double)whole_ns * (double)left_ns);
}
