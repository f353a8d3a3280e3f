/* What ties a blocking CUDA call to GPU work, once it is known which calls hold their rank. */
#pragma once

#include "analysis/model/work.h"

/* The work that a CUDA call of the program's own had to wait for, even if it was long over.
 * None if the call does not hold up the rank (threads.h). */
int64_t work_awaited(const struct run *run, const struct rank_run *rank, int64_t cuda_row);
