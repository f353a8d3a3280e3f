/* Between its unsuccessful polls a thread works, or it spins or sleeps. To the analysis the latter
 * is time in the call. */
#pragma once

#include "analysis/model/run.h"

/* Leaves only the working part in the run's COL_MPI_BETWEEN and COL_CUDA_BETWEEN. */
void polls_keep_work(struct run *run);
