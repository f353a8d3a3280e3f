/* Totals by name, with their spread over the ranks: MPI calls, their sites and waits, CUDA calls,
 * kernels, copies and ranges. */
#pragma once

#include "analysis/measure/tally.h"

struct summaries {
    struct summary_list calls, sites, wait_sites, cuda_calls, kernels, copies, ranges;
};

extern const struct measure summaries_measure;
