/* What the run would gain if no rank had to take turns with others on its GPU. */
#pragma once

#include "analysis/measure/results.h"

struct gpu_turns {
    int64_t saving_ns; /* 0 if no work was held up */

    /* Of the GPU on which most was held up. */
    int64_t device, turns;
    const char *ranks;
    int64_t rank; /* with a typical delay, and that delay */
    struct period typical;

    const char *all_ranks; /* on all GPUs where ranks take turns */
    int64_t device_count;

    int64_t *kernel_ns; /* by rank: its kernels' time, without others' turns; the caller frees it */
};

/* The run needs RUN_ALL and its links. */
struct gpu_turns gpu_turns_find(struct results *results);
