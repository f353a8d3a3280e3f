/* What --gpu-metrics samples, most wanted first. The order is part of the log's format: it is that
 * of the values of a struct log_gpu_counters. */
#pragma once

#include <stddef.h>

enum counter_kind {
    COUNTER_SHARE,  /* in percent; only kernels raise it */
    COUNTER_MEMORY, /* bytes, as GB/s; the GPU's own kernels and copies move nearly all of them */
    COUNTER_LINK,   /* the same, but peers and network cards move them too */
};

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"

/* X(id, kind, the name in the timeline, NVIDIA's name, its name on chips that lack that or NULL) */
#define SAMPLED_COUNTERS(X)                                                                       \
    X(SM, SHARE, "sm_active_percent", "sm__cycles_active" OF_PEAK, NULL)                          \
    X(OCCUPANCY, SHARE, "occupancy_percent", "sm__warps_active_realtime" OF_PEAK, NULL)           \
    X(DRAM_READ, MEMORY, "dram_read_gb_per_s", "dram__bytes_read.sum", "dram__bytes_op_read.sum") \
    X(DRAM_WRITE, MEMORY, "dram_write_gb_per_s", "dram__bytes_write.sum",                         \
      "dram__bytes_op_write.sum")                                                                 \
    X(TENSOR, SHARE, "tensor_active_percent", "sm__pipe_tensor_cycles_active_realtime" OF_PEAK,   \
      NULL)                                                                                       \
    X(PCIE_RX, LINK, "pcie_rx_gb_per_s", "pcie__read_bytes.sum",                                  \
      "PCI.TriageCompute.pcie__read_bytes.sum")                                                   \
    X(PCIE_TX, LINK, "pcie_tx_gb_per_s", "pcie__write_bytes.sum",                                 \
      "PCI.TriageCompute.pcie__write_bytes.sum")                                                  \
    X(NVLINK_RX, LINK, "nvlink_rx_gb_per_s", "nvlrx__bytes.sum", NULL)                            \
    X(NVLINK_TX, LINK, "nvlink_tx_gb_per_s", "nvltx__bytes.sum", NULL)

#define COUNTER_CONSTANT(id, kind, name, metric, other_metric) SAMPLED_##id,
enum counter { SAMPLED_COUNTERS(COUNTER_CONSTANT) SAMPLED_COUNT };

#define COUNTER_ROW(id, kind, name, metric, other_metric) \
    {COUNTER_##kind, name, {metric, other_metric}},

static const struct sampled_counter {
    enum counter_kind kind;
    const char *name;
    const char *metrics[2];
} sampled_counters[SAMPLED_COUNT] = {SAMPLED_COUNTERS(COUNTER_ROW)};
