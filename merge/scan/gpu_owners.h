/* Finds the CUDA calls that MPI made inside a run of folded polls. The program runs between those
 * polls, so times cannot tell its calls from MPI's. What they work on can: MPI keeps streams of its
 * own, and records its events in them. */
#pragma once

#include "merge/scan/handler.h"

/* A CUDA call, with what surrounds it. */
struct located_call {
    int64_t correlation, row, start_ns;
    int64_t range, label;
    int64_t polls; /* the folded row of /mpi around it, if it is in no other MPI call */
};

/* Whether the collector gave the thread or stream with this id the name of MPI's own. */
bool gpu_track_is_mpis(const struct scan *scan, const struct map *names, int64_t id);

/* Sets `mpi` in those calls. `calls` are sorted by correlation, as are the kernels and copies,
 * which know their launches. `syncs` holds struct log_cuda_sync, and is sorted here. */
void gpu_find_owners(struct scan *scan, struct tape *calls, struct tape *syncs);
