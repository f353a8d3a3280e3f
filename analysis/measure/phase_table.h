/* The run's phases, and how its longest loop went. */
#pragma once

#include "analysis/measure/tally.h"
#include "analysis/model/phases.h"

struct phase_row {
    const char *kind;
    int64_t start_ns, end_ns; /* as recorded */
    int64_t ns, iterations;
    double fraction, parallel, load_balance;
    struct period period; /* in the run's own times */
};

struct loop_row {
    const char *marked_by;
    int64_t rank, iterations, ns;
    int64_t min_ns, median_ns, mean_ns, max_ns; /* of an iteration */
    double drift; /* by what fraction the last quarter's median exceeds the first's; or NaN */
    int64_t first_ns, last_ns; /* those medians */
    bool drifts;               /* notably, and by more than the iterations scatter */
};

struct phase_table {
    struct phases phases;
    VEC(struct phase_row) rows; /* none without a loop */
    struct loop_row loop;
};

extern const struct measure phase_table_measure;
