/* The facts of the run: its size and window, its conditions, and its notes. */
#pragma once

#include "analysis/measure/results.h"

struct overview {
    const char *command, *window; /* "mpi", "unfinished", "gpu" or "logs": what bounds it */
    int64_t ranks, recorded_ranks, selected_ranks, nodes;
    int64_t start_ns, end_ns; /* the window, as recorded */
    int64_t time_ns;          /* T, without mpiprof's own delays */
    int64_t clock_error_ns;   /* the largest bound, or -1 if a rank has none */
    int64_t clock_doubt_ns;   /* see clock_doubt.h */
    int64_t windows;          /* how many stretches of time the window is made of */

    /* Of a run that was recorded in part: a rank's mean time in its own windows, and the part of
     * that which lies in the window that the whole run would have. */
    int64_t covered_ns, covered_inside_ns;
    int64_t totals_ns; /* covered_ns, if the summaries use /totals; else 0 */
    int64_t run_ns;    /* covered_inside_ns then; else time_ns */
};

struct run_notes {
    struct remarks list;
};

struct conditions {
    struct remarks list;
    struct map values; /* by rank and name */
};

/* The last two read no events. */
extern const struct measure overview_measure, run_notes_measure, conditions_measure;

/* An efficiency: part / whole of two times in the window. NaN if the clocks' error could change it
 * by over 0.05. */
double overview_ratio(const struct overview *overview, double part_ns, double whole_ns);

/* The value of a condition of the run on that rank, else "". */
const char *conditions_find(const struct results *results, const char *name, int64_t rank);
