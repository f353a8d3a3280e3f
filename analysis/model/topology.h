/* Whom each rank receives from in a communicator's neighbourhood collectives: /neighbors. */
#pragma once

#include "base/vec.h"
#include "timeline/reader.h"

struct topology_edge {
    int64_t key;    /* of the communicator and the rank */
    int64_t source; /* -1 in the one edge of a rank that has no source */
};

struct topology {
    struct topology_edge *items;
    size_t count, capacity;
};

/* Free it with VEC_FREE. */
struct topology topology_read(struct timeline *timeline);

/* Places in `items`. None if the rank's log does not tell its neighbours. */
struct rows topology_sources(const struct topology *topology, int64_t comm, int64_t rank);
