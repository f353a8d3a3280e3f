/* The time that MPI and NCCL themselves take, beyond waiting, divided into subjects that each have
 * one remedy. Without files, it is found only if the transfer efficiency is low. Calls whose
 * partner left no log belong to no subject, since their waiting cannot be told from the rest. */
#pragma once

#include "analysis/measure/bursts.h"
#include "analysis/measure/results.h"

/* Latency limits a small transfer, and bandwidth a large one. A large kind follows its small one.
 */
enum transfer_kind {
    TRANSFER_NONE,
    TRANSFER_SMALL_COLLECTIVES,
    TRANSFER_LARGE_COLLECTIVES,
    TRANSFER_BARRIERS,
    TRANSFER_CREATIONS, /* and freeings, of communicators and windows */
    TRANSFER_SMALL_MESSAGES,
    TRANSFER_LARGE_MESSAGES,
    TRANSFER_SMALL_ONE_SIDED,
    TRANSFER_LARGE_ONE_SIDED,
    TRANSFER_POLLS,
    TRANSFER_OTHER_CALLS,
    TRANSFER_SMALL_READS,
    TRANSFER_LARGE_READS,
    TRANSFER_SMALL_WRITES,
    TRANSFER_LARGE_WRITES,
    TRANSFER_OPENINGS, /* and closings */
    TRANSFER_SYNCS,
    TRANSFER_ARRANGEMENTS, /* of files: views, sizes, seeks */
};

/* Sums over the selected ranks. Each collective is a subject of its own. */
struct transfer_subject {
    enum transfer_kind kind;
    int64_t name; /* of a collective, of NCCL's kernels or of other calls: a string; else 0 */
    int64_t ranks, count, bytes;
    int64_t independent; /* reads or writes */
    int64_t ns;
    int64_t usual_ns;         /* without rare calls that took far longer than their like */
    int64_t usual_limit_ns;   /* the others are all shorter */
    int64_t library_ns;       /* between small reads or writes that a library makes */
    int64_t max_ns, max_rank; /* the most of those two together on one rank */
    int64_t max_library_ns;   /* on that rank */
    struct packable packable;
    struct call_cost example; /* a typical call on that rank */
};

/* Calls carry their subject's number in a byte. */
enum { MOST_TRANSFER_SUBJECTS = 256 };

struct transfers {
    VEC(struct transfer_subject) subjects; /* the first is empty, if there are any */
    uint8_t *by_call, *by_kernel;          /* by row: a place among those */
};

extern const struct measure transfers_measure;
