/* The one reading of a rank's log. Its threads are replayed together in the order of time, since a
 * request may pass from one to another. Out come its rows, its receives, and letters with its
 * sends.
 *
 * The first function is the way in; the rest is shared by the files of this folder. */
#pragma once

#include "merge/job.h"
#include "merge/rows.h"
#include "merge/scan/requests.h"
#include "merge/scan/windows.h"

/* For any thread, each with a different rank of this task. */
void scan_rank(struct job *job, struct rank *rank);

/* A thread's latest LOG_CUDA_STUCK. */
struct stuck_call {
    int64_t ticks;
    struct log_cuda_stuck logged;
};

struct scan {
    struct job *job;
    struct rank *rank;
    const struct definitions *definitions;
    struct tape *tables;
    struct timebase timebase;
    struct map thread_numbers; /* by tid */
    int64_t clock_first_ns, clock_last_ns;

    struct requests requests;
    struct tape sends;
    struct map series_places, persistent_counts, partitioned_counts;
    int64_t gaps;
    bool order_is_lost; /* calls are missing, so later ones cannot be paired by counting */
    bool end_is_lost;   /* a stream that ends inside a call does not mean that it hung there */

    struct windows windows;
    struct map total_rows;

    struct tape range_halves;
    int64_t ranges_too_deep;

    struct tape orderings;
    struct map stream_kinds, measurement_rows;
    int64_t untimed;

    struct tape poll_pieces, memory_operations;
    VEC(struct stuck_call) stuck_calls;
    struct map stuck_places; /* by tid */
    bool is_stuck_in_cuda;
    int64_t last_launch; /* a string */
};

/* 0 for the main thread; the others count on as they are met. */
static inline int64_t scan_thread_number(struct scan *scan, int64_t tid)
{
    return *map_at(&scan->thread_numbers, (uint64_t)tid, (int64_t)scan->thread_numbers.count);
}

/* Stretches the rank's span of time over an event. */
static inline void scan_cover(struct scan *scan, int64_t start_ns, int64_t end_ns)
{
    struct rank_summary *summary = &scan->rank->summary;
    summary->first_ns = start_ns < summary->first_ns ? start_ns : summary->first_ns;
    summary->last_ns = end_ns > summary->last_ns ? end_ns : summary->last_ns;
}

static inline int64_t scan_string(const struct scan *scan, int64_t id)
{
    return definitions_string(scan->definitions, id);
}

/* Bounds a logged size or count, so that sums of them cannot wrap. */
static inline int64_t amount_of(int64_t logged)
{
    return logged < 0 ? NONE : logged < TIME_LIMIT ? logged : TIME_LIMIT;
}

static inline int64_t amount_add(int64_t a, int64_t b)
{
    return a == NONE ? b : b == NONE ? a : amount_of(a + b);
}
