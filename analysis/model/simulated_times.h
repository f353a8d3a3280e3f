/* How long a finished simulation took. The window's end may cut through a wait or GPU work. */
#pragma once

#include "analysis/model/simulation.h"

/* From the window's start until the last rank is done, or waits for something beyond its end. */
struct simulated_times {
    int64_t changed_ns, unchanged_ns;
    int64_t selected_ns; /* with the change, until the last selected rank is */
};

/* Of a simulation with a change. */
struct simulated_times simulated_times_of(struct simulation *sim);
