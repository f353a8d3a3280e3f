/* Everything that the analysis finds, as plain data: measure/ and findings/ fill it in, and
 * output/ prints it. docs/report.md defines each figure.
 *
 * Lists are sorted with the largest first, unless they go by rank, size or time. A `place` is in
 * the timeline's own times. Texts are users' own: escape them. All live as long as the results. */
#pragma once

#include "analysis/measure/sampled.h"
#include "analysis/model/run.h"
#include "base/map.h"

struct place {
    int64_t rank; /* -1 if it concerns all alike */
    int64_t start_ns, end_ns;
};

struct rank_list {
    int *items;
    size_t count, capacity;
};

/* A time of each selected rank. */
struct spread {
    int64_t min_ns, mean_ns, max_ns, max_rank;
};

struct overview {
    const char *command, *window; /* "mpi", "unfinished", "gpu" or "logs": what bounds it */
    int64_t ranks, recorded_ranks, selected_ranks, nodes, gpus;
    int64_t start_ns, end_ns;  /* the window, as recorded */
    int64_t time_ns, ideal_ns; /* T, without mpiprof's own delays, and T_ideal */
    int64_t clock_error_ns;    /* the largest bound, or -1 if a rank has none */
    int64_t path_ns;           /* the critical path, added up */
    int64_t wait_ns;           /* of all selected ranks together */
    int64_t hung_at_ns; /* when the first call that never returned began, if it was stuck; or -1 */
    int64_t windows;    /* how many stretches of time the window is made of */
    int64_t totals_ns;  /* of a rank, that the summaries cover if they use /totals; else 0 */
    int64_t nccl_kernels, nccl_unmatched; /* of the selected ranks, in the window */
    bool partial;
    bool threads_overlap;     /* on a selected rank */
    bool next_compares;       /* the next command measures two ranks */
    const char *cycle;        /* "0 -> 1 -> 0", or "" if no ranks wait for each other */
    const char *next_command; /* "" if there is nothing more to measure */
};

struct efficiency {
    double parallel, load_balance, communication, serialisation, transfer;
};

struct gpu_efficiency {
    double device, balance, data_movement, orchestration;
};

struct rank_result {
    int64_t rank;
    const char *host;
    int64_t useful_ns, mpi_ns, wait_ns, exposed_ns;
    int64_t kernel_ns, blocked_ns, nccl_ns; /* its kernels ran; it waited for the GPU; for NCCL */
    int64_t nccl_kernel_ns, nccl_exposed_ns, nccl_wait_ns; /* on the GPU; each part of the last */
    int64_t path_ns, blame_ns, delay_ns;
};

/* All events of one name. */
struct summary {
    const char *name, *detail; /* detail: a site, a copy's host memory, a range's source */
    const char *kind;          /* of wait, in wait_sites */
    int64_t count, bytes, total_ns;
    int64_t wait_ns, gpu_ns; /* means: an MPI call's waiting; the GPU work that a range launched */
    struct spread spread;
    int64_t imbalance_ns; /* max - mean */
    int64_t key;          /* for kernels, the string that names them */
};

struct summaries {
    struct summary *items;
    size_t count, capacity;
};

/* Time of one rank, or one name, or both. */
struct share {
    int64_t rank;
    const char *kind, *name;
    int64_t ns;
    double fraction;  /* of all waiting, or of the path */
    int64_t activity; /* see model/trail.h */
};

struct shares {
    struct share *items;
    size_t count, capacity;
};

struct device_result {
    const char *uuid, *name, *host, *ranks;
    int64_t device, rank_count, first_rank;
    int64_t traced_ns; /* the part of the window in which its work was recorded */
    int64_t kernel_ns, active_ns;
    int64_t idle_mpi_ns, idle_blocked_ns, idle_launching_ns, idle_computing_ns;
    double clock_mhz, power_watts; /* means; NaN if not sampled */
    const char *throttled;         /* why, or "" */
    int64_t slower_ns;             /* than the median GPU, at launches of the same shape */
    double slowdown;               /* that time, over the median's */
    bool slow_throughout;          /* at two or more kinds of kernel, and at most of its time */
};

/* A rank's allocations of one kind on one GPU. */
struct memory_use {
    int64_t rank, device;
    const char *kind;
    int64_t peak_bytes, peak_ns; /* the most at once, and when that was first reached */
    double peak_share;           /* of the GPU's memory; NaN for other kinds */
    int64_t count, bytes, unfreed_bytes;
};

struct traffic {
    int64_t src, dst;    /* in the matrix */
    const char *name;    /* of a scope */
    int64_t up_to_bytes; /* of a class of sizes */
    int64_t messages, bytes;
};

struct traffics {
    struct traffic *items;
    size_t count, capacity;
};

/* A range that repeats. An instance takes as long as on its slowest rank. */
struct repeat {
    const char *name;
    int64_t count, min_ns, median_ns, max_ns, outliers, excess_ns;
};

/* An instance; or in a long run the slowest of several consecutive ones. */
struct iteration {
    const char *name;
    int64_t index, ns;
    double times_median;
    struct place place;
};

struct iterations {
    struct iteration *items;
    size_t count, capacity;
};

/* Where a thread was when its log ended, or several ranks that were alike in that. */
struct stuck {
    const char *ranks, *call, *site, *waiting_for;
    int64_t rank, count, ns; /* the first rank, how many, and the longest time there */
    const char *last_launch; /* a kernel that had not finished, or "" */
};

struct stucks {
    struct stuck *items;
    size_t count, capacity;
};

struct finding {
    const char *rule, *text, *remedy;
    int64_t ns; /* by how much mending it might shorten the run */
    double fraction;
    bool uncertain; /* no larger than the clock error */
    struct place place;
};

/* A line of text, and whom it concerns: "" for the whole job. */
struct remark {
    const char *name, *text, *ranks;
};

struct remarks {
    struct remark *items;
    size_t count, capacity;
};

/* One figure of one measured kernel. */
struct kernel_metric {
    int64_t measurement, rank;
    const char *kernel, *section, *label, *unit, *metric;
    const char *shown; /* the value, rounded and with its unit */
    double value;
};

struct results {
    struct run *run;
    struct overview overview;
    struct remarks verdict, caveats, notes, conditions;
    VEC(struct finding) findings;
    struct stucks stuck, stuck_groups;

    struct efficiency efficiency;
    struct gpu_efficiency gpu_efficiency; /* NaN without devices */
    VEC(struct rank_result) ranks;        /* the selected ones */
    struct rank_result outsider; /* the busiest other rank that they waited for; zeroed if none */
    struct summaries time, calls, sites, cuda_calls, kernels, copies, ranges;
    struct summaries wait_kinds, wait_sites;
    struct shares waits; /* by rank and kind */
    struct shares path_by_rank, path_by_name, blame;
    struct place longest_wait; /* its rank is the late one */
    VEC(struct device_result) devices;
    VEC(struct sampled_device) sampled_devices;
    VEC(struct sampled_kernel) sampled_kernels;
    VEC(struct memory_use) memory;
    struct traffics matrix, scopes, sizes;
    VEC(struct repeat) repeats;
    struct iterations iterations, outliers; /* of the first repeat; of all */

    struct kernel_report *kernel_report; /* analysis/kernel/kernel_report.h */
    VEC(struct kernel_metric) kernel_metrics;

    struct map condition_values; /* by rank and name */
    VEC(char *) texts;
};

enum results_depth { RESULTS_TOTALS, RESULTS_ALL };

/* RESULTS_TOTALS leaves out the path, blame, findings and the like, and drops the run's events.
 * NULL after a message. The timeline must outlive the results. */
struct results *results_compute(struct timeline *timeline, const struct selection *selection,
                                enum results_depth depth);
void results_free(struct results *results);

/* Takes over an allocated text. Any thread may call these, unless it holds pool_lock(). */
const char *results_keep(struct results *results, char *text);
const char *results_format(struct results *results, const char *format, ...) PRINTF_LIKE(2);

/* Adds one that concerns the whole job. */
void results_caveat(struct results *results, const char *name, const char *text);

/* Ascending ranks as "0-3,8". */
const char *results_rank_list(struct results *results, const int *ranks, size_t count);

/* The value of a condition of the run on that rank, else "". */
const char *results_condition(const struct results *results, const char *name, int64_t rank);

/* A period of the run's own time as a place. */
struct place results_place(const struct results *results, int64_t rank, struct period period);

/* Whether the ranks' efficiencies mean anything. */
static inline bool results_communicate(const struct results *results)
{
    return results->run->mpi_points.count || results->overview.nccl_kernels;
}

/* part / whole, or 1 if there is no whole: nothing was there to lose. */
static inline double ratio_of(double part, double whole)
{
    return whole > 0 ? part / whole : 1;
}
