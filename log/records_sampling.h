/* The record of --gpu-metrics. log/records.h has the conventions. */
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

#define LOG_SAMPLING_RECORDS(X) \
    X(120, GPU_COUNTERS, log_gpu_counters, gpu_counters, SAMPLING, INSIDE, NONE, IS_SPAN)
