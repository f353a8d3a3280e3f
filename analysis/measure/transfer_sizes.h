/* How much data each MPI call had to do with. A call's own row does not tell that of one which
 * completes messages, of a member of a collective who receives more than it sends, or of one which
 * synchronises a window. */
#pragma once

#include "analysis/measure/call_costs.h"

/* Up to this size, latency takes more of a transfer's time than its bytes do, within a small factor
 * on shared memory, Ethernet and InfiniBand. */
enum { SMALL_TRANSFER_BYTES = 8 << 10 };

/* A size class is 0 for none, else 1 and the bits that the size less one has. */
enum { SIZE_CLASS_UNPAIRED = UINT8_MAX };

static inline int size_class_of(int64_t bytes)
{
    return bytes > 1 ? 65 - __builtin_clzll(bytes - 1) : 1;
}

static inline int64_t size_class_bytes(int size_class)
{
    return size_class ? INT64_C(1) << min64(size_class - 1, 62) : 0;
}

struct transfer_volume {
    int64_t count, bytes;
};

struct transfer_sizes {
    uint8_t *by_call; /* the class of its largest message, or that a partner was not recorded */
    struct collective_size {
        _Atomic int64_t last_entry_ns, bytes; /* of any member */
    } * by_collective;                        /* for blocking ones, by their group in links.h */
    struct transfer_volume *by_window;        /* by row of /comms */
    struct transfer_volume small_messages, large_messages; /* in the window, with a selected end */
};

struct transfer_sizes transfer_sizes_find(const struct call_index *index);

void transfer_sizes_free(struct transfer_sizes *sizes);
