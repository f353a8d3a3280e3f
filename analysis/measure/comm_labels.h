/* Names by which a user can tell communicators apart. The timeline has the name that the program
 * gave one, else that of the call which made it. Where several have one name:
 *
 *     MPI_Comm_split of ranks 0-3     their members differ
 *     MPI_Comm_dup #2                 they do not; numbered as they were made
 *     MPI_Comm_dup (40 alike)         there are many, as if a library made one for each step
 *
 * Those of a single rank share a label too. NCCL's go by NCCL's hash: "NCCL 0x7f3c". */
#pragma once

#include "analysis/measure/call_costs.h"
#include "analysis/measure/results.h"

struct comm_label {
    const char *name, *ranks;
    int64_t size;    /* -1 if it is not known */
    bool has_absent; /* a member that left no log */
};

struct comm_labels {
    VEC(struct comm_label) list; /* the first is for calls with no known communicator */
    VEC(int64_t) by_comm;        /* places in it */
    struct map by_nccl_comm;
};

extern const struct measure comm_labels_measure;

static inline int64_t comm_label_of(const struct comm_labels *labels, const struct call_cost *cost)
{
    if (!cost->is_nccl)
        return cost->comm < 0 ? 0 : labels->by_comm.items[cost->comm];
    const int64_t *place = map_find(&labels->by_nccl_comm, cost->comm);
    return place ? *place : 0;
}
