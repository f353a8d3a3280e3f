/* The report's tables and their columns. docs/report.md lists them for users. */
#include "analysis/output/report.h"

// clang-format off
#define SPREAD_FIELDS(least)                                       \
    FIELD(summary, "min_ns", least, TIME, spread.min_ns),         \
    FIELD(summary, "mean_ns", "mean", TIME, spread.mean_ns),      \
    FIELD(summary, "max_ns", "max", TIME, spread.max_ns),         \
    FIELD(summary, "max_rank", "on rank", NUMBER, spread.max_rank), \
    FIELD(summary, "imbalance_ns", NULL, TIME, imbalance_ns),     \
    FIELD(summary, "total_ns", NULL, TIME, total_ns)

#define PLACE_FIELDS(type)                                        \
    FIELD(type, "rank", "rank", NUMBER, place.rank),              \
    FIELD(type, "start_ns", "from", TIME, place.start_ns),        \
    FIELD(type, "end_ns", "to", TIME, place.end_ns)

#define MEAN_FIELD(type, key, heading, member) OPTIONAL_FIELD(type, key, heading, REAL, means.member)
#define MEAN_FIELDS(type)                                                          \
    MEAN_FIELD(type, "sm_active_percent", "SM%", values[SAMPLED_SM]),              \
    MEAN_FIELD(type, "occupancy_percent", "occ%", values[SAMPLED_OCCUPANCY]),      \
    MEAN_FIELD(type, "tensor_active_percent", "tensor%", values[SAMPLED_TENSOR]),  \
    MEAN_FIELD(type, "dram_gb_per_s", "DRAM", dram),                               \
    MEAN_FIELD(type, "pcie_gb_per_s", "PCIe", pcie),                               \
    MEAN_FIELD(type, "nvlink_gb_per_s", "NVLink", nvlink),                         \
    MEAN_FIELD(type, "dram_read_gb_per_s", NULL, values[SAMPLED_DRAM_READ]),       \
    MEAN_FIELD(type, "dram_write_gb_per_s", NULL, values[SAMPLED_DRAM_WRITE]),     \
    MEAN_FIELD(type, "pcie_rx_gb_per_s", NULL, values[SAMPLED_PCIE_RX]),           \
    MEAN_FIELD(type, "pcie_tx_gb_per_s", NULL, values[SAMPLED_PCIE_TX]),           \
    MEAN_FIELD(type, "nvlink_rx_gb_per_s", NULL, values[SAMPLED_NVLINK_RX]),       \
    MEAN_FIELD(type, "nvlink_tx_gb_per_s", NULL, values[SAMPLED_NVLINK_TX])
// clang-format on

static const struct field overview_fields[] = {
    FIELD(overview, "command", "command", TEXT, command),
    FIELD(overview, "ranks", "ranks", COUNT, ranks),
    FIELD(overview, "recorded_ranks", NULL, COUNT, recorded_ranks),
    FIELD(overview, "selected_ranks", NULL, COUNT, selected_ranks),
    FIELD(overview, "nodes", "nodes", COUNT, nodes),
    FIELD(overview, "gpus", "GPUs", COUNT, gpus),
    FIELD(overview, "window", NULL, TEXT, window),
    FIELD(overview, "start_ns", "from", TIME, start_ns),
    FIELD(overview, "end_ns", "to", TIME, end_ns),
    FIELD(overview, "time_ns", "time", TIME, time_ns),
    FIELD(overview, "windows", NULL, COUNT, windows),
    FIELD(overview, "totals_ns", NULL, TIME, totals_ns),
    FIELD(overview, "ideal_ns", "ideal", TIME, ideal_ns),
    FIELD(overview, "wait_ns", NULL, TIME, wait_ns),
    FIELD(overview, "nccl_kernels", NULL, COUNT, nccl_kernels),
    FIELD(overview, "nccl_unmatched", NULL, COUNT, nccl_unmatched),
    FIELD(overview, "clock_error_ns", NULL, TIME, clock_error_ns),
    FIELD(overview, "partial", "partial", FLAG, partial),
    FIELD(overview, "hung_at_ns", NULL, TIME, hung_at_ns),
    FIELD(overview, "cycle", NULL, TEXT, cycle),
    FIELD(overview, "next_command", NULL, TEXT, next_command),
    {0},
};

static const struct field remark_fields[] = {
    OPTIONAL_FIELD(remark, "name", "name", TEXT, name),
    OPTIONAL_FIELD(remark, "ranks", "ranks", TEXT, ranks),
    FIELD(remark, "text", "text", TEXT, text),
    {0},
};

static const struct field finding_fields[] = {
    FIELD(finding, "rule", "rule", TEXT, rule),
    FIELD(finding, "text", NULL, TEXT, text),
    FIELD(finding, "ns", "at stake", TIME, ns),
    FIELD(finding, "fraction", "of the run", FRACTION, fraction),
    FIELD(finding, "remedy", NULL, TEXT, remedy),
    FIELD(finding, "uncertain", "uncertain", FLAG, uncertain),
    PLACE_FIELDS(finding),
    {0},
};

static const struct field stuck_fields[] = {
    FIELD(stuck, "rank", "rank", NUMBER, rank),
    FIELD(stuck, "call", "call", TEXT, call),
    OPTIONAL_FIELD(stuck, "site", "site", TEXT, site),
    FIELD(stuck, "ns", "for", TIME, ns),
    FIELD(stuck, "waiting_for", "waiting for", TEXT, waiting_for),
    OPTIONAL_FIELD(stuck, "last_launch", "last launch", TEXT, last_launch),
    {0},
};

static const struct field stuck_group_fields[] = {
    FIELD(stuck, "ranks", "ranks", TEXT, ranks),
    FIELD(stuck, "count", NULL, COUNT, count),
    FIELD(stuck, "call", "call", TEXT, call),
    OPTIONAL_FIELD(stuck, "site", "site", TEXT, site),
    FIELD(stuck, "ns", "for", TIME, ns),
    FIELD(stuck, "waiting_for", "waiting for", TEXT, waiting_for),
    OPTIONAL_FIELD(stuck, "last_launch", "last launch", TEXT, last_launch),
    {0},
};

static const struct field efficiency_fields[] = {
    FIELD(efficiency, "parallel", "parallel", FRACTION, parallel),
    FIELD(efficiency, "load_balance", "load balance", FRACTION, load_balance),
    FIELD(efficiency, "communication", "communication", FRACTION, communication),
    FIELD(efficiency, "serialisation", "serialisation", FRACTION, serialisation),
    FIELD(efficiency, "transfer", "transfer", FRACTION, transfer),
    {0},
};

static const struct field gpu_efficiency_fields[] = {
    FIELD(gpu_efficiency, "device", "device", FRACTION, device),
    FIELD(gpu_efficiency, "balance", "balance", FRACTION, balance),
    FIELD(gpu_efficiency, "data_movement", "data movement", FRACTION, data_movement),
    FIELD(gpu_efficiency, "orchestration", "orchestration", FRACTION, orchestration),
    {0},
};

static const struct field time_fields[] = {
    FIELD(summary, "name", NULL, TEXT, name),
    FIELD(summary, "label", " ", TEXT, detail),
    SPREAD_FIELDS("min"),
    {0},
};

static const struct field rank_fields[] = {
    FIELD(rank_result, "rank", "rank", NUMBER, rank),
    FIELD(rank_result, "host", "host", TEXT, host),
    FIELD(rank_result, "useful_ns", "useful", TIME, useful_ns),
    OPTIONAL_FIELD(rank_result, "mpi_ns", "in MPI", TIME, mpi_ns),
    OPTIONAL_FIELD(rank_result, "wait_ns", "waiting", TIME, wait_ns),
    FIELD(rank_result, "exposed_ns", NULL, TIME, exposed_ns),
    OPTIONAL_FIELD(rank_result, "kernel_ns", "kernels", TIME, kernel_ns),
    FIELD(rank_result, "blocked_ns", NULL, TIME, blocked_ns),
    FIELD(rank_result, "nccl_ns", NULL, TIME, nccl_ns),
    FIELD(rank_result, "nccl_kernel_ns", NULL, TIME, nccl_kernel_ns),
    FIELD(rank_result, "nccl_exposed_ns", NULL, TIME, nccl_exposed_ns),
    OPTIONAL_FIELD(rank_result, "nccl_wait_ns", "waiting in NCCL", TIME, nccl_wait_ns),
    FIELD(rank_result, "path_ns", "on path", TIME, path_ns),
    FIELD(rank_result, "blame_ns", "blame", TIME, blame_ns),
    OPTIONAL_FIELD(rank_result, "delay_ns", "mpiprof", TIME, delay_ns),
    {0},
};

static const struct field wait_fields[] = {
    FIELD(share, "rank", "rank", NUMBER, rank),
    FIELD(share, "kind", "kind", TEXT, kind),
    FIELD(share, "ns", "time", TIME, ns),
    {0},
};

static const struct field wait_kind_fields[] = {
    FIELD(summary, "kind", "kind", TEXT, name),
    SPREAD_FIELDS("min"),
    {0},
};

static const struct field wait_site_fields[] = {
    FIELD(summary, "kind", "kind", TEXT, kind),
    FIELD(summary, "name", "call", TEXT, name),
    OPTIONAL_FIELD(summary, "site", "site", TEXT, detail),
    FIELD(summary, "count", NULL, COUNT, count),
    SPREAD_FIELDS(NULL),
    {0},
};

static const struct field path_fields[] = {
    FIELD(overview, "length_ns", "length", TIME, path_ns),
    {0},
};

static const struct field path_rank_fields[] = {
    FIELD(share, "rank", "rank", NUMBER, rank),
    FIELD(share, "ns", "time", TIME, ns),
    FIELD(share, "fraction", "share", FRACTION, fraction),
    {0},
};

static const struct field path_name_fields[] = {
    FIELD(share, "ns", "time", TIME, ns),
    FIELD(share, "fraction", "share", FRACTION, fraction),
    FIELD(share, "kind", "kind", TEXT, kind),
    FIELD(share, "name", "name", TEXT, name),
    {0},
};

static const struct field blame_fields[] = {
    FIELD(share, "ns", "time", TIME, ns),
    FIELD(share, "fraction", "share", FRACTION, fraction),
    FIELD(share, "rank", "rank", NUMBER, rank),
    FIELD(share, "kind", "kind", TEXT, kind),
    FIELD(share, "name", "name", TEXT, name),
    {0},
};

static const struct field call_fields[] = {
    FIELD(summary, "name", "call", TEXT, name),
    FIELD(summary, "count", "calls", COUNT, count),
    FIELD(summary, "bytes", "bytes", BYTES, bytes),
    SPREAD_FIELDS("min"),
    OPTIONAL_FIELD(summary, "mean_wait_ns", "mean wait", TIME, wait_ns),
    {0},
};

static const struct field site_fields[] = {
    FIELD(summary, "name", "call", TEXT, name),
    FIELD(summary, "site", "site", TEXT, detail),
    FIELD(summary, "count", "calls", COUNT, count),
    FIELD(summary, "bytes", NULL, BYTES, bytes),
    SPREAD_FIELDS("min"),
    FIELD(summary, "mean_wait_ns", NULL, TIME, wait_ns),
    {0},
};

static const struct field named_fields[] = {
    FIELD(summary, "name", "name", TEXT, name),
    FIELD(summary, "count", "count", COUNT, count),
    SPREAD_FIELDS("min"),
    {0},
};

static const struct field copy_fields[] = {
    FIELD(summary, "name", "kind", TEXT, name),
    OPTIONAL_FIELD(summary, "host_memory", "host memory", TEXT, detail),
    FIELD(summary, "count", "count", COUNT, count),
    FIELD(summary, "bytes", "bytes", BYTES, bytes),
    SPREAD_FIELDS("min"),
    {0},
};

static const struct field range_fields[] = {
    FIELD(summary, "name", "name", TEXT, name),
    FIELD(summary, "source", NULL, TEXT, detail),
    FIELD(summary, "count", "count", COUNT, count),
    SPREAD_FIELDS("min"),
    OPTIONAL_FIELD(summary, "mean_gpu_ns", "mean GPU", TIME, gpu_ns),
    {0},
};

static const struct field device_fields[] = {
    FIELD(device_result, "uuid", NULL, TEXT, uuid),
    FIELD(device_result, "name", NULL, TEXT, name),
    FIELD(device_result, "host", "host", TEXT, host),
    FIELD(device_result, "ranks", "ranks", TEXT, ranks),
    FIELD(device_result, "traced_ns", NULL, TIME, traced_ns),
    FIELD(device_result, "kernel_ns", "kernels", TIME, kernel_ns),
    FIELD(device_result, "active_ns", "busy", TIME, active_ns),
    FIELD(device_result, "idle_mpi_ns", "idle: MPI", TIME, idle_mpi_ns),
    FIELD(device_result, "idle_blocked_ns", "blocked", TIME, idle_blocked_ns),
    FIELD(device_result, "idle_launching_ns", "launching", TIME, idle_launching_ns),
    FIELD(device_result, "idle_computing_ns", "computing", TIME, idle_computing_ns),
    OPTIONAL_FIELD(device_result, "clock_mhz", "MHz", REAL, clock_mhz),
    OPTIONAL_FIELD(device_result, "power_watts", "W", REAL, power_watts),
    FIELD(device_result, "throttled", NULL, TEXT, throttled),
    FIELD(device_result, "slowdown", NULL, CHANGE, slowdown),
    {0},
};

static const struct field sampled_device_fields[] = {
    FIELD(sampled_device, "uuid", NULL, TEXT, uuid),
    FIELD(sampled_device, "host", "host", TEXT, host),
    FIELD(sampled_device, "ranks", "ranks", TEXT, ranks),
    FIELD(sampled_device, "samples", NULL, COUNT, samples),
    FIELD(sampled_device, "sampled_ns", "sampled", TIME, sampled_ns),
    FIELD(sampled_device, "interval_ns", "every", TIME, interval_ns),
    MEAN_FIELDS(sampled_device),
    {0},
};

static const struct field sampled_kernel_fields[] = {
    FIELD(sampled_kernel, "name", "name", TEXT, name),
    FIELD(sampled_kernel, "count", NULL, COUNT, count),
    FIELD(sampled_kernel, "total_ns", NULL, TIME, total_ns),
    FIELD(sampled_kernel, "sampled_ns", "sampled", TIME, sampled_ns),
    MEAN_FIELDS(sampled_kernel),
    FIELD(sampled_kernel, "own", "own", FRACTION, own),
    OPTIONAL_FIELD(sampled_kernel, "caveats", "caveats", TEXT, caveats),
    {0},
};

static const struct field memory_fields[] = {
    FIELD(memory_use, "rank", "rank", NUMBER, rank),
    FIELD(memory_use, "gpu", "GPU", NUMBER, device),
    FIELD(memory_use, "kind", "kind", TEXT, kind),
    FIELD(memory_use, "peak_bytes", "peak", BYTES, peak_bytes),
    OPTIONAL_FIELD(memory_use, "peak_share", "of the GPU", FRACTION, peak_share),
    FIELD(memory_use, "peak_ns", "at", TIME, peak_ns),
    FIELD(memory_use, "count", "allocations", COUNT, count),
    FIELD(memory_use, "bytes", "in all", BYTES, bytes),
    FIELD(memory_use, "unfreed_bytes", "never freed", BYTES, unfreed_bytes),
    {0},
};

static const struct field matrix_fields[] = {
    FIELD(traffic, "src", "from", NUMBER, src),
    FIELD(traffic, "dst", "to", NUMBER, dst),
    FIELD(traffic, "messages", "messages", COUNT, messages),
    FIELD(traffic, "bytes", "bytes", BYTES, bytes),
    {0},
};

static const struct field scope_fields[] = {
    FIELD(traffic, "scope", " ", TEXT, name),
    FIELD(traffic, "messages", "messages", COUNT, messages),
    FIELD(traffic, "bytes", "bytes", BYTES, bytes),
    {0},
};

static const struct field size_fields[] = {
    FIELD(traffic, "up_to_bytes", "up to", BYTES, up_to_bytes),
    FIELD(traffic, "messages", "messages", COUNT, messages),
    FIELD(traffic, "bytes", "bytes", BYTES, bytes),
    {0},
};

static const struct field repeat_fields[] = {
    FIELD(repeat, "name", "name", TEXT, name),
    FIELD(repeat, "count", "count", COUNT, count),
    FIELD(repeat, "min_ns", "min", TIME, min_ns),
    FIELD(repeat, "median_ns", "median", TIME, median_ns),
    FIELD(repeat, "max_ns", "max", TIME, max_ns),
    FIELD(repeat, "outliers", "outliers", COUNT, outliers),
    FIELD(repeat, "excess_ns", "their excess", TIME, excess_ns),
    {0},
};

static const struct field iteration_fields[] = {
    FIELD(iteration, "name", "name", TEXT, name),
    FIELD(iteration, "index", "number", NUMBER, index),
    FIELD(iteration, "ns", "time", TIME, ns),
    FIELD(iteration, "times_median", "x median", REAL, times_median),
    PLACE_FIELDS(iteration),
    {0},
};

static const struct field kernel_metric_fields[] = {
    FIELD(kernel_metric, "measurement", "number", NUMBER, measurement),
    FIELD(kernel_metric, "rank", "rank", NUMBER, rank),
    FIELD(kernel_metric, "kernel", "kernel", TEXT, kernel),
    FIELD(kernel_metric, "section", NULL, TEXT, section),
    FIELD(kernel_metric, "label", "figure", TEXT, label),
    FIELD(kernel_metric, "value", NULL, REAL, value),
    FIELD(kernel_metric, "unit", NULL, TEXT, unit),
    FIELD(kernel_metric, "shown", "value", TEXT, shown),
    FIELD(kernel_metric, "metric", NULL, TEXT, metric),
    {0},
};

#define LIST(member) SHEET_LIST(results, member)
#define ROW(member) SHEET_ROW(results, member)

const struct sheet report_sheets[] = {
    {"run", "The run", overview_fields, ROW(overview)},
    {"verdict", "Verdict", remark_fields, LIST(verdict)},
    {"caveats", "Caveats", remark_fields, LIST(caveats)},
    {"findings", "Findings", finding_fields, LIST(findings)},
    {"stuck_groups", "Where the ranks were when their logs ended", stuck_group_fields,
     LIST(stuck_groups)},
    {"stuck", "Where each rank was when its log ended", stuck_fields, LIST(stuck)},
    {"efficiency", "Efficiency", efficiency_fields, ROW(efficiency)},
    {"gpu_efficiency", "GPU efficiency", gpu_efficiency_fields, ROW(gpu_efficiency)},
    {"time", "Time of a rank", time_fields, LIST(time)},
    {"ranks", "Ranks", rank_fields, LIST(ranks)},
    {"blame", "Blame: the waiting that each rank caused, and with what", blame_fields, LIST(blame)},
    {"critical_path", "Critical path", path_fields, ROW(overview)},
    {"critical_path.by_name", "Critical path", path_name_fields, LIST(path_by_name)},
    {"critical_path.by_rank", "Critical path by rank", path_rank_fields, LIST(path_by_rank)},
    {"waits", "Waits by rank", wait_fields, LIST(waits)},
    {"wait_kinds", "Waits by kind (time of a rank)", wait_kind_fields, LIST(wait_kinds)},
    {"wait_sites", "Waits by site (time of a rank)", wait_site_fields, LIST(wait_sites)},
    {"calls", "MPI calls (time of a rank)", call_fields, LIST(calls)},
    {"sites", "MPI call sites (time of a rank)", site_fields, LIST(sites)},
    {"kernels", "Kernels (time of a rank)", named_fields, LIST(kernels)},
    {"kernel_metrics", "Figures of the measured kernels", kernel_metric_fields,
     LIST(kernel_metrics)},
    {"copies", "Copies (time of a rank)", copy_fields, LIST(copies)},
    {"cuda_calls", "CUDA calls (time of a rank)", named_fields, LIST(cuda_calls)},
    {"gpus", "GPUs: busy, or idle by what the host was doing", device_fields, LIST(devices)},
    {"gpu_metrics", "GPU metrics (means of the samples; bandwidths in GB/s)", sampled_device_fields,
     LIST(sampled_devices)},
    {"sampled_kernels",
     "The whole GPU while each kernel ran (GB/s; own: its share of the work in its samples)",
     sampled_kernel_fields, LIST(sampled_kernels)},
    {"memory", "Memory allocated through CUDA", memory_fields, LIST(memory)},
    {"ranges", "Ranges (time of a rank, and of the GPU work that they launched)", range_fields,
     LIST(ranges)},
    {"repeats", "Repeating ranges (one instance, on its slowest rank)", repeat_fields,
     LIST(repeats)},
    {"outliers", "Slow instances: look at one with --range NAME:NUMBER", iteration_fields,
     LIST(outliers)},
    {"iterations", "Iterations", iteration_fields, LIST(iterations)},
    {"traffic", "Messages", scope_fields, LIST(scopes)},
    {"message_sizes", "Message sizes", size_fields, LIST(sizes)},
    {"matrix", "Busiest pairs of ranks", matrix_fields, LIST(matrix)},
    {"notes", "Notes", remark_fields, LIST(notes)},
    {"conditions", "Conditions", remark_fields, LIST(conditions)},
    {0},
};
