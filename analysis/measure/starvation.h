/* What the run would gain if each working thread had a CPU whenever it wanted one. */
#pragma once

#include "analysis/measure/cpu_use.h"

struct starvation {
    int64_t saving_ns;
    int64_t rank;          /* whose own work, or else whose MPI calls, were delayed most; or -1 */
    struct period typical; /* one of those delays */
};

/* The run needs RUN_ALL and its links. The saving is simulated only if it may reach `least_ns`. */
struct starvation starvation_find(struct results *results, int64_t least_ns);
