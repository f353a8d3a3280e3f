/* The metrics that mpiprof knows by name: what the sets measure, and how the report shows it.
 * Adding one is adding a row. Names with "_sass_" are counted by patching the kernel's code. */
#pragma once

/* A set is one or more groups: see sets.c. */
enum metric_group {
    GROUP_BASIC = 1,
    GROUP_MEMORY = 2,
    GROUP_ROOFLINE = 4,
    GROUP_DETAILED = 8,
    GROUP_FULL = 16,
};

/* X(id, group, the report's section, the beginnings of the chips' names or NULL for all, label,
 *   NVIDIA's name). The duration comes first. */
#define METRIC_TABLE(X)                                                                        \
    X(DURATION, BASIC, SPEED, NULL, "Duration", "gpu__time_duration.sum")                      \
    X(SM_CLOCK, BASIC, SPEED, NULL, "SM clock", "sm__cycles_elapsed.avg.per_second")           \
    X(DRAM_CLOCK, BASIC, SPEED, NULL, "DRAM clock", "dram__cycles_elapsed.avg.per_second")     \
    X(COMPUTE, BASIC, SPEED, NULL, "Compute throughput",                                       \
      "sm__throughput.avg.pct_of_peak_sustained_elapsed")                                      \
    X(MEMORY, BASIC, SPEED, NULL, "Memory throughput",                                         \
      "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed")                      \
    X(DRAM, BASIC, SPEED, NULL, "DRAM throughput",                                             \
      "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed")                                \
    X(L1, BASIC, SPEED, NULL, "L1 throughput",                                                 \
      "l1tex__throughput.avg.pct_of_peak_sustained_active")                                    \
    X(L2, BASIC, SPEED, NULL, "L2 throughput",                                                 \
      "lts__throughput.avg.pct_of_peak_sustained_elapsed")                                     \
    X(OCCUPANCY, BASIC, OCCUPANCY, NULL, "Achieved occupancy",                                 \
      "sm__warps_active.avg.pct_of_peak_sustained_active")                                     \
    X(INSTRUCTIONS, BASIC, INSTRUCTIONS, NULL, "Warp instructions", "smsp__inst_executed.sum") \
    X(DRAM_READ, BASIC, MEMORY, NULL, "DRAM read", "dram__bytes_read.sum")                     \
    X(DRAM_WRITTEN, BASIC, MEMORY, NULL, "DRAM written", "dram__bytes_write.sum")              \
    X(L2_BYTES, MEMORY, MEMORY, NULL, "L2 traffic", "lts__t_bytes.sum")                        \
    X(L1_HITS, MEMORY, MEMORY, NULL, "L1 hit rate", "l1tex__t_sector_hit_rate.pct")            \
    X(L2_HITS, MEMORY, MEMORY, NULL, "L2 hit rate", "lts__t_sector_hit_rate.pct")              \
    X(LOAD_REQUESTS, MEMORY, MEMORY, NULL, "Global load requests",                             \
      "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum")                                       \
    X(LOAD_SECTORS, MEMORY, MEMORY, NULL, "Global load sectors",                               \
      "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum")                                        \
    X(LOAD_COALESCING, MEMORY, MEMORY, NULL, "Global load coalescing",                         \
      "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct")                         \
    X(STORE_REQUESTS, MEMORY, MEMORY, NULL, "Global store requests",                           \
      "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum")                                       \
    X(STORE_SECTORS, MEMORY, MEMORY, NULL, "Global store sectors",                             \
      "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum")                                        \
    X(STORE_COALESCING, MEMORY, MEMORY, NULL, "Global store coalescing",                       \
      "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct")                         \
    X(ASYNC_COPIES, MEMORY, MEMORY, "GA AD GH GB", "Loads into shared memory",                 \
      "smsp__inst_executed_op_ldgsts.sum")                                                     \
    X(SHARED_WAVEFRONTS, MEMORY, MEMORY, NULL, "Shared-memory wavefronts",                     \
      "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum")                                        \
    X(BANK_CONFLICTS, MEMORY, MEMORY, NULL, "Shared-memory bank conflicts",                    \
      "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum")                                    \
    X(FP64_ADD, ROOFLINE, ROOFLINE, NULL, "FP64 additions",                                    \
      "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum")                                   \
    X(FP64_MUL, ROOFLINE, ROOFLINE, NULL, "FP64 multiplications",                              \
      "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum")                                   \
    X(FP64_FMA, ROOFLINE, ROOFLINE, NULL, "FP64 fused multiply-adds",                          \
      "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum")                                   \
    X(FP64_PEAK, ROOFLINE, NONE, NULL, "Peak FP64 multiply-adds a cycle",                      \
      "sm__sass_thread_inst_executed_op_dfma_pred_on.sum.peak_sustained")                      \
    X(FP32_ADD, ROOFLINE, ROOFLINE, NULL, "FP32 additions",                                    \
      "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum")                                   \
    X(FP32_MUL, ROOFLINE, ROOFLINE, NULL, "FP32 multiplications",                              \
      "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum")                                   \
    X(FP32_FMA, ROOFLINE, ROOFLINE, NULL, "FP32 fused multiply-adds",                          \
      "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum")                                   \
    X(FP32_PEAK, ROOFLINE, NONE, NULL, "Peak FP32 multiply-adds a cycle",                      \
      "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained")                      \
    X(DRAM_PEAK, ROOFLINE, NONE, NULL, "Peak DRAM bytes a cycle",                              \
      "dram__bytes.sum.peak_sustained")                                                        \
    X(FP64_PIPE, ROOFLINE, ROOFLINE, NULL, "FP64 pipe busy",                                   \
      "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active")                          \
    X(FP32_PIPE, ROOFLINE, ROOFLINE, NULL, "FP32 pipe busy",                                   \
      "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active")                           \
    X(TENSOR_PIPE, ROOFLINE, ROOFLINE, NULL, "Tensor pipe busy",                               \
      "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active")                        \
    X(IPC, DETAILED, INSTRUCTIONS, NULL, "Instructions a cycle and SM",                        \
      "sm__inst_executed.avg.per_cycle_active")                                                \
    X(ISSUE, DETAILED, INSTRUCTIONS, NULL, "Issue slots busy",                                 \
      "smsp__issue_active.avg.pct_of_peak_sustained_active")                                   \
    X(ACTIVE_THREADS, DETAILED, INSTRUCTIONS, NULL, "Active threads a warp",                   \
      "smsp__thread_inst_executed_per_inst_executed.ratio")                                    \
    X(WARP_LATENCY, DETAILED, INSTRUCTIONS, NULL, "Cycles a warp takes to issue",              \
      "smsp__average_warp_latency_per_inst_issued.ratio")                                      \
    X(STALL_LONG_SCOREBOARD, DETAILED, STALLS, NULL, "Global or local memory",                 \
      "smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio")              \
    X(STALL_SHORT_SCOREBOARD, DETAILED, STALLS, NULL, "Shared memory or special maths",        \
      "smsp__average_warps_issue_stalled_short_scoreboard_per_issue_active.ratio")             \
    X(STALL_LG_THROTTLE, DETAILED, STALLS, NULL, "Full load and store queue",                  \
      "smsp__average_warps_issue_stalled_lg_throttle_per_issue_active.ratio")                  \
    X(STALL_MIO_THROTTLE, DETAILED, STALLS, NULL, "Full shared-memory queue",                  \
      "smsp__average_warps_issue_stalled_mio_throttle_per_issue_active.ratio")                 \
    X(STALL_TEX_THROTTLE, DETAILED, STALLS, NULL, "Full texture queue",                        \
      "smsp__average_warps_issue_stalled_tex_throttle_per_issue_active.ratio")                 \
    X(STALL_MATH_PIPE_THROTTLE, DETAILED, STALLS, NULL, "Busy arithmetic pipe",                \
      "smsp__average_warps_issue_stalled_math_pipe_throttle_per_issue_active.ratio")           \
    X(STALL_WAIT, DETAILED, STALLS, NULL, "Earlier arithmetic",                                \
      "smsp__average_warps_issue_stalled_wait_per_issue_active.ratio")                         \
    X(STALL_BARRIER, DETAILED, STALLS, NULL, "Barrier",                                        \
      "smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio")                      \
    X(STALL_MEMBAR, DETAILED, STALLS, NULL, "Memory fence",                                    \
      "smsp__average_warps_issue_stalled_membar_per_issue_active.ratio")                       \
    X(STALL_NOT_SELECTED, DETAILED, STALLS, NULL, "Ready, but not chosen",                     \
      "smsp__average_warps_issue_stalled_not_selected_per_issue_active.ratio")                 \
    X(STALL_DISPATCH_STALL, DETAILED, STALLS, NULL, "Dispatcher",                              \
      "smsp__average_warps_issue_stalled_dispatch_stall_per_issue_active.ratio")               \
    X(STALL_BRANCH_RESOLVING, DETAILED, STALLS, NULL, "Branch target",                         \
      "smsp__average_warps_issue_stalled_branch_resolving_per_issue_active.ratio")             \
    X(STALL_NO_INSTRUCTION, DETAILED, STALLS, NULL, "Instruction fetch",                       \
      "smsp__average_warps_issue_stalled_no_instruction_per_issue_active.ratio")               \
    X(STALL_IMC_MISS, DETAILED, STALLS, "GV TU GA AD GH", "Constant cache miss",               \
      "smsp__average_warps_issue_stalled_imc_miss_per_issue_active.ratio")                     \
    X(STALL_DRAIN, DETAILED, STALLS, NULL, "Last stores at exit",                              \
      "smsp__average_warps_issue_stalled_drain_per_issue_active.ratio")                        \
    X(STALL_SLEEPING, DETAILED, STALLS, NULL, "Sleep",                                         \
      "smsp__average_warps_issue_stalled_sleeping_per_issue_active.ratio")                     \
    X(STALL_GMMA, DETAILED, STALLS, "GH", "Warpgroup matrix operation",                        \
      "smsp__average_warps_issue_stalled_gmma_per_issue_active.ratio")                         \
    X(LOCAL_LOADS, FULL, MEMORY, NULL, "Local load sectors",                                   \
      "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum")                                         \
    X(LOCAL_STORES, FULL, MEMORY, NULL, "Local store sectors",                                 \
      "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum")                                         \
    X(L2_READS, FULL, MEMORY, NULL, "L2 sectors read", "lts__t_sectors_op_read.sum")           \
    X(L2_WRITES, FULL, MEMORY, NULL, "L2 sectors written", "lts__t_sectors_op_write.sum")      \
    X(L2_ATOMICS, FULL, MEMORY, NULL, "L2 atomic sectors", "lts__t_sectors_op_atom.sum")       \
    X(L2_REDUCTIONS, FULL, MEMORY, NULL, "L2 reduction sectors", "lts__t_sectors_op_red.sum")  \
    X(ELIGIBLE, FULL, OCCUPANCY, NULL, "Ready warps a scheduler",                              \
      "smsp__warps_eligible.avg.per_cycle_active")                                             \
    X(UNIFORM_BRANCHES, FULL, INSTRUCTIONS, NULL, "Uniform branches",                          \
      "smsp__sass_average_branch_targets_threads_uniform.pct")                                 \
    X(ALU_PIPE, FULL, INSTRUCTIONS, NULL, "Integer pipe busy",                                 \
      "sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_active")                           \
    X(LSU_PIPE, FULL, INSTRUCTIONS, NULL, "Load and store pipe busy",                          \
      "sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_active")                           \
    X(XU_PIPE, FULL, INSTRUCTIONS, NULL, "Special maths pipe busy",                            \
      "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active")                            \
    X(FP16_PIPE, FULL, INSTRUCTIONS, "GV TU GA", "FP16 pipe busy",                             \
      "sm__inst_executed_pipe_fp16.avg.pct_of_peak_sustained_active")                          \
    X(TMA_PIPE, FULL, INSTRUCTIONS, "GH GB", "Tensor copy pipe busy",                          \
      "sm__inst_executed_pipe_tma.avg.pct_of_peak_sustained_active")

#define METRIC_CONSTANT(id, group, section, chips, label, name) METRIC_##id,
enum metric { METRIC_TABLE(METRIC_CONSTANT) METRIC_COUNT };
