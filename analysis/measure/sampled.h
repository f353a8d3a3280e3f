/* What --gpu-metrics saw: the means of each GPU, and of the time in which each kernel ran.
 * docs/gpu-metrics.md says how samples are put down to kernels. */
#pragma once

#include <stdint.h>

#include "metrics/sampled.h"

/* NaN if it was not sampled. */
struct sampled_means {
    double values[SAMPLED_COUNT];
    double dram, pcie, nvlink; /* both directions together */
};

struct sampled_device {
    const char *uuid, *host, *ranks;
    int64_t device, samples, sampled_ns, interval_ns;
    struct sampled_means means;
};

/* All launches of one name, by the selected ranks, on GPUs that were sampled. */
struct sampled_kernel {
    const char *name, *caveats;
    int64_t count, total_ns, sampled_ns;
    double own; /* its share of the work in its samples */
    struct sampled_means means;
};
