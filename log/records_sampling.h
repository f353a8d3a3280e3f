/* The records of what is read from time to time: --gpu-metrics, and the use of the CPUs.
 * log/records.h has the conventions. */
#pragma once

#include <stdint.h>

/* What a whole device did from this record's time on. The values are in the order of
 * metrics/sampled.h; -1 was not counted. Shares are in LOG_UNITS_PER_PERCENT, and the rest are
 * bytes. */
struct log_gpu_counters {
    int64_t duration, device;
    int64_t sm_active, occupancy, dram_read, dram_write, tensor_active;
    int64_t pcie_rx, pcie_tx, nvlink_rx, nvlink_tx;
};

enum { LOG_GPU_COUNTERS_FIRST = 2, LOG_UNITS_PER_PERCENT = 1000 };

/* Stream 0: what the process got of the CPUs from this record's time on; -1 is not known. A thread
 * worked if it got over a quarter of the CPU time of the program's busiest. */
struct log_cpu_use {
    int64_t duration;
    int64_t cpu_ns, own_cpu_ns; /* of all threads; of those, mpiprof's */
    int64_t threads;            /* that worked */

    /* Of the one among them that waited longest on a run queue: the time that it ran, the time that
     * it waited, and how often it got a CPU. */
    int64_t thread_cpu_ns, delay_ns, turns;

    int64_t cpus; /* string: where they may run, as "0-3,8" */

    /* Sums over those CPUs: any process ran; a hypervisor ran something else. They are at the mean
     * rate since the last record that had them. */
    int64_t busy_ns, stolen_ns;
    int64_t throttled_ns; /* a quota held back its control group, summed over the CPUs */
};

#define LOG_SAMPLING_RECORDS(X)                                                           \
    X(120, GPU_COUNTERS, log_gpu_counters, gpu_counters, SAMPLING, INSIDE, NONE, IS_SPAN) \
    X(121, CPU_USE, log_cpu_use, cpu_use, SAMPLING, ALWAYS, NONE, IS_TIMED | HAS_DURATION)
