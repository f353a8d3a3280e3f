/* T_ideal: the window simulated with every MPI call free. */
#pragma once

#include "analysis/model/run.h"

/* Until the last selected rank is done. It needs the run's links. */
int64_t ideal_time_ns(const struct run *run);
