/* The ranks of a communicator. */
#pragma once

#include "analysis/model/run.h"

struct rank_set {
    int *items;
    size_t count, capacity;
};

/* Those of a row of /comms that belong to the run, in ascending order. Free it with VEC_FREE. */
struct rank_set members_of_comm(const struct run *run, int64_t comm);
