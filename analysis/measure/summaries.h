/* Totals by name, with their spread over the ranks: MPI calls, their sites and waits, CUDA calls,
 * kernels, copies and ranges. */
#pragma once

#include "analysis/measure/tally.h"

/* The table's fields take it for its first member. */
struct range_summary {
    struct summary summary; /* whose wait_ns is the part of mpi_ns spent waiting */
    int64_t mpi_ns;         /* a rank's mean */
};

struct summaries {
    struct summary_list calls, sites, wait_sites, cuda_calls, kernels, copies, ranges;
    VEC(struct range_summary) range_summaries; /* in the order of `ranges` */
};

extern const struct measure summaries_measure;
