/* Where mpiprof's own delays reached, apart from the waits that they caused, which the simulation
 * works out. A delay is a range of one rank's. It also stalls:
 *
 * - an MPI call with that rank as a partner, which both had begun, and which had to outlast the
 *   delay;
 * - if it is a measurement, the GPU work and the CUDA calls of the ranks that share the GPU. */
#pragma once

#include "analysis/model/links.h"
#include "base/map.h"

/* The periods are in order and apart. */
struct rank_delays {
    struct periods host;       /* its host got nowhere */
    struct periods queue;      /* its GPU work could not start */
    struct map stretched_work; /* by work (work.h): how much longer it ran */
};

/* One for each rank. It needs the run's links. */
struct rank_delays *delays_find(const struct run *run);
void delays_free(const struct run *run, struct rank_delays *delays);
