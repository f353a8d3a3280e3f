/* Point-to-point messages by pair of ranks, by size, and by whether they leave the node. A message
 * counts if either end is selected, and it was sent in the window. */
#pragma once

#include "analysis/measure/results.h"

struct message_count {
    int64_t src, dst;    /* in the matrix */
    const char *name;    /* of a scope */
    int64_t up_to_bytes; /* of a class of sizes */
    int64_t messages, bytes;
};

struct message_counts {
    struct message_count *items;
    size_t count, capacity;
};

struct traffic {
    struct message_counts matrix, scopes, sizes;
};

extern const struct measure traffic_measure;
