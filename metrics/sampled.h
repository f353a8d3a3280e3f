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

/* X(id, the name in the timeline, kind, NVIDIA's name, its name on chips that lack that or NULL) */
#define SAMPLED_COUNTERS(X)                                                                       \
    X(SM, "sm_active_percent", SHARE, "sm__cycles_active" OF_PEAK, NULL)                          \
    X(OCCUPANCY, "occupancy_percent", SHARE, "sm__warps_active_realtime" OF_PEAK, NULL)           \
    X(DRAM_READ, "dram_read_gb_per_s", MEMORY, "dram__bytes_read.sum", "dram__bytes_op_read.sum") \
    X(DRAM_WRITE, "dram_write_gb_per_s", MEMORY, "dram__bytes_write.sum",                         \
      "dram__bytes_op_write.sum")                                                                 \
    X(TENSOR, "tensor_active_percent", SHARE, "sm__pipe_tensor_cycles_active_realtime" OF_PEAK,   \
      NULL)                                                                                       \
    X(PCIE_RX, "pcie_rx_gb_per_s", LINK, "pcie__read_bytes.sum",                                  \
      "PCI.TriageCompute.pcie__read_bytes.sum")                                                   \
    X(PCIE_TX, "pcie_tx_gb_per_s", LINK, "pcie__write_bytes.sum",                                 \
      "PCI.TriageCompute.pcie__write_bytes.sum")                                                  \
    X(NVLINK_RX, "nvlink_rx_gb_per_s", LINK, "nvlrx__bytes.sum", NULL)                            \
    X(NVLINK_TX, "nvlink_tx_gb_per_s", LINK, "nvltx__bytes.sum", NULL)

#define COUNTER_CONSTANT(id, name, kind, metric, other_metric) SAMPLED_##id,
enum counter { SAMPLED_COUNTERS(COUNTER_CONSTANT) SAMPLED_COUNT };

#define COUNTER_ROW(id, name, kind, metric, other_metric) \
    {COUNTER_##kind, name, {metric, other_metric}},

static const struct sampled_counter {
    enum counter_kind kind;
    const char *name;
    const char *metrics[2];
} sampled_counters[SAMPLED_COUNT] = {SAMPLED_COUNTERS(COUNTER_ROW)};
