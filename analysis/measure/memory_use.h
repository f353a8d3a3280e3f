/* The most memory of each kind that a rank held on each GPU. Programs allocate before the window
 * and free after it, so this covers the whole log unless a part was asked for. */
#pragma once

#include "analysis/measure/results.h"

/* A rank's allocations of one kind on one GPU. */
struct memory_use {
    int64_t rank, device;
    enum log_memory_kind memory;
    const char *kind;            /* its word */
    int64_t peak_bytes, peak_ns; /* the most at once, and when that was first reached */
    double peak_share;           /* of the GPU's memory; NaN for other kinds */
    int64_t count, bytes, unfreed_bytes;
};

struct memory_uses {
    VEC(struct memory_use) list;
};

extern const struct measure memory_uses_measure;
