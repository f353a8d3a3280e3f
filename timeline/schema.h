/* The timeline's tables and columns, declared once. docs/timeline.md says what each means.
 *
 * A table is an HDF5 group of 1-D datasets of equal length. Other programs read these files:
 * add columns and tables freely, but never change or remove one. */
#pragma once

#include <stdint.h>

#define TIMELINE_FORMAT "mpiprof-timeline"
enum { TIMELINE_VERSION = 1, MAX_RANKS = 1 << 20 };

/* How a column is stored. STRING indexes /strings; ROW is a row number of another table, or -1. */
enum column_type { TYPE_I8, TYPE_I32, TYPE_I64, TYPE_F64, TYPE_STRING, TYPE_ROW };

/* X(TABLE, name) */
#define TIMELINE_TABLES(X)          \
    X(RANKS, "ranks")               \
    X(CONDITIONS, "conditions")     \
    X(DEVICES, "devices")           \
    X(COMMS, "comms")               \
    X(MEMBERS, "comm_members")      \
    X(FUNCTIONS, "functions")       \
    X(SITES, "sites")               \
    X(ADDRESSES, "addresses")       \
    X(MPI, "mpi")                   \
    X(MESSAGES, "messages")         \
    X(COMPLETIONS, "completions")   \
    X(PENDING, "pending")           \
    X(CUDA, "cuda")                 \
    X(CUDA_PENDING, "cuda_pending") \
    X(ALLOCATIONS, "allocations")   \
    X(KERNELS, "kernels")           \
    X(MEMCPYS, "memcpys")           \
    X(RANGES, "ranges")             \
    X(NCCL, "nccl")                 \
    X(TRACKS, "tracks")             \
    X(MEASUREMENTS, "measurements") \
    X(METRICS, "metrics")           \
    X(SAMPLES, "gpu_samples")       \
    X(WINDOWS, "windows")           \
    X(TOTALS, "totals")             \
    X(NOTES, "notes")

/* X(TABLE, COLUMN, name, type). A table's columns stand together. */
#define TIMELINE_COLUMNS(X)                                                                       \
    /* Row r is rank r. */                                                                        \
    X(RANKS, RANK, "rank", I32)                                                                   \
    X(RANKS, HOST, "host", STRING)                                                                \
    X(RANKS, PID, "pid", I32)                                                                     \
    X(RANKS, RECORDED, "recorded", I8) /* 0 if it left no log */                                  \
    X(RANKS, COMPLETE, "complete", I8)                                                            \
    X(RANKS, DROPPED, "dropped", I64)                                                             \
    X(RANKS, START, "start_ns", I64) /* of its log */                                             \
    X(RANKS, END, "end_ns", I64)                                                                  \
    X(RANKS, CLOCK_OFFSET, "clock_offset_ns", I64)                                                \
    X(RANKS, CLOCK_ERROR, "clock_error_ns", I64)                                                  \
    X(RANKS, LOG_STOP, "log_stop", STRING) /* why its log could not be written further */         \
    X(RANKS, LOG_ID, "log_id", I64)        /* stays as the log grows */                           \
    X(RANKS, LOG_BYTES, "log_bytes", I64)                                                         \
    X(RANKS, LOG_DIGEST, "log_digest", I64)                                                       \
    /* A rank's rows end where the next rank's begin. */                                          \
    X(RANKS, FIRST_MPI, "first_mpi", ROW)                                                         \
    X(RANKS, FIRST_MESSAGE, "first_messages", ROW)                                                \
    X(RANKS, FIRST_CUDA, "first_cuda", ROW)                                                       \
    X(RANKS, FIRST_KERNEL, "first_kernels", ROW)                                                  \
    X(RANKS, FIRST_MEMCPY, "first_memcpys", ROW)                                                  \
    X(RANKS, FIRST_RANGE, "first_ranges", ROW)                                                    \
    /* Facts of the run: options, MPI library, driver, CPU affinity, ... */                       \
    X(CONDITIONS, RANK, "rank", I32) /* -1 if the same on every recorded rank */                  \
    X(CONDITIONS, NAME, "name", STRING)                                                           \
    X(CONDITIONS, VALUE, "value", STRING)                                                         \
    X(DEVICES, UUID, "uuid", STRING)                                                              \
    X(DEVICES, NAME, "name", STRING)                                                              \
    X(DEVICES, HOST, "host", STRING)                                                              \
    X(DEVICES, COMPUTE_MAJOR, "compute_major", I32)                                               \
    X(DEVICES, COMPUTE_MINOR, "compute_minor", I32)                                               \
    X(DEVICES, SM_COUNT, "sm_count", I32)                                                         \
    X(DEVICES, SM_MAX_WARPS, "sm_max_warps", I32)                                                 \
    X(DEVICES, SM_MAX_BLOCKS, "sm_max_blocks", I32)                                               \
    X(DEVICES, SM_REGISTERS, "sm_registers", I32)                                                 \
    X(DEVICES, SM_SHARED, "sm_shared_bytes", I32)                                                 \
    X(DEVICES, BLOCK_RESERVED_SHARED, "block_reserved_shared_bytes", I32)                         \
    X(DEVICES, CLOCK, "clock_khz", I64)                                                           \
    X(DEVICES, MEMORY, "memory_bytes", I64)                                                       \
    X(DEVICES, BANDWIDTH, "memory_bytes_per_second", I64)                                         \
    X(COMMS, NAME, "name", STRING)                                                                \
    X(COMMS, SIZE, "size", I32) /* both groups of an intercommunicator */                         \
    X(COMMS, FIRST, "first", ROW)                                                                 \
    X(COMMS, SECOND_GROUP, "second_group", I32) /* where that begins in it, else -1 */            \
    X(MEMBERS, RANK, "rank", I32)                                                                 \
    /* One row for each name in /mpi. */                                                          \
    X(FUNCTIONS, NAME, "name", STRING)                                                            \
    X(FUNCTIONS, ROLE, "role", STRING) /* a name from LOG_ROLES in log/records.h */               \
    X(FUNCTIONS, MODE, "mode", STRING) /* blocking, nonblocking, persistent, poll */              \
    /* One row for each site in /mpi. */                                                          \
    X(SITES, SITE, "site", STRING) /* "solve (jacobi.c:42)", "solve+0x1c", "a.out+0x11c9" */      \
    X(SITES, FUNCTION, "function", STRING)                                                        \
    X(SITES, FILE, "file", STRING)                                                                \
    X(SITES, LINE, "line", I32)                                                                   \
    X(SITES, MODULE, "module", STRING)                                                            \
    /* What each return address was found to be, for a later merge that lacks the program. */     \
    X(ADDRESSES, MODULE_ID, "module_id", I64)                                                     \
    X(ADDRESSES, ADDRESS, "address", I64)                                                         \
    X(ADDRESSES, SITE, "site", STRING)                                                            \
    /* A thread's rows do not overlap, except that runs of polls may overlap each other. */       \
    X(MPI, RANK, "rank", I32)                                                                     \
    X(MPI, THREAD, "thread", I32) /* 0 is the main thread, in every table */                      \
    X(MPI, NAME, "name", STRING)                                                                  \
    X(MPI, START, "start_ns", I64)                                                                \
    X(MPI, DURATION, "duration_ns", I64)                                                          \
    X(MPI, CALLS, "calls", I64)                                                                   \
    X(MPI, BETWEEN, "between_ns", I64)                                                            \
    X(MPI, COMM, "comm", I32) /* a row of /comms */                                               \
    X(MPI, PEER, "peer", I32)                                                                     \
    X(MPI, TAG, "tag", I32)                                                                       \
    X(MPI, BYTES, "bytes", I64)                                                                   \
    X(MPI, COLLECTIVE, "collective", I64) /* counts from 0, with few or no gaps */                \
    X(MPI, SITE, "site", STRING)                                                                  \
    X(MPI, DEVICE_BUFFER, "device_buffer", I8) /* 1 if a buffer was device memory */              \
    /* Sorted by dst. An end that was not recorded is -1. */                                      \
    X(MESSAGES, SRC, "src", I32)                                                                  \
    X(MESSAGES, DST, "dst", I32)                                                                  \
    X(MESSAGES, COMM, "comm", I32)                                                                \
    X(MESSAGES, TAG, "tag", I32)                                                                  \
    X(MESSAGES, BYTES, "bytes", I64)                                                              \
    X(MESSAGES, SEND, "send", ROW)                                                                \
    X(MESSAGES, SEND_DONE, "send_done", ROW)                                                      \
    X(MESSAGES, RECV_POST, "recv_post", ROW)                                                      \
    X(MESSAGES, RECV, "recv", ROW)                                                                \
    /* Each rank's part in a non-blocking or persistent collective. Sorted by rank. */            \
    X(COMPLETIONS, COLLECTIVE, "collective", I64)                                                 \
    X(COMPLETIONS, MADE, "made", ROW)   /* the call with its name, comm and root */               \
    X(COMPLETIONS, START, "start", ROW) /* the same, or the MPI_Start */                          \
    X(COMPLETIONS, DONE, "done", ROW)                                                             \
    /* The calls that threads were in (or polling with) when their logs ended: a row for each */  \
    /* thing that one still waited for, and at least one. */                                      \
    X(PENDING, RANK, "rank", I32)                                                                 \
    X(PENDING, MPI, "mpi", ROW)                                                                   \
    X(PENDING, KIND, "kind", STRING)  /* send, recv, collective, other */                         \
    X(PENDING, POSTED, "posted", ROW) /* the call that began it */                                \
    X(PENDING, COMM, "comm", I32)                                                                 \
    X(PENDING, PEER, "peer", I32) /* -1 for any source, and for a collective */                   \
    X(PENDING, TAG, "tag", I32)                                                                   \
    X(PENDING, COLLECTIVE, "collective", I64)                                                     \
    X(CUDA, RANK, "rank", I32)                                                                    \
    X(CUDA, THREAD, "thread", I32)                                                                \
    X(CUDA, NAME, "name", STRING)                                                                 \
    X(CUDA, START, "start_ns", I64)                                                               \
    X(CUDA, DURATION, "duration_ns", I64)                                                         \
    X(CUDA, CALLS, "calls", I64) /* with the next: as in /mpi */                                  \
    X(CUDA, BETWEEN, "between_ns", I64)                                                           \
    X(CUDA, MPI, "mpi", ROW)                                                                      \
    X(CUDA, BLOCKING, "blocking", I8) /* 1 if it waits for the GPU: a sync, a blocking copy */    \
    /* The work whose end released a blocking call, if any ended during it. At most one. */       \
    X(CUDA, WAITED_KERNEL, "waited_kernel", ROW)                                                  \
    X(CUDA, WAITED_MEMCPY, "waited_memcpy", ROW)                                                  \
    /* The CUDA calls that threads were in (or polling with) when their logs ended. */            \
    X(CUDA_PENDING, RANK, "rank", I32)                                                            \
    X(CUDA_PENDING, CUDA, "cuda", ROW)                  /* -1 if only a launch is known */        \
    X(CUDA_PENDING, LAST_LAUNCH, "last_launch", STRING) /* a kernel that had not finished */      \
    /* Sorted by rank, then start. One that was never freed lasts to the end of its log. */       \
    X(ALLOCATIONS, RANK, "rank", I32)                                                             \
    X(ALLOCATIONS, DEVICE, "device", I32)                                                         \
    X(ALLOCATIONS, KIND, "kind", STRING) /* device, managed, pinned, pageable */                  \
    X(ALLOCATIONS, BYTES, "bytes", I64)                                                           \
    X(ALLOCATIONS, START, "start_ns", I64)                                                        \
    X(ALLOCATIONS, DURATION, "duration_ns", I64)                                                  \
    X(ALLOCATIONS, FREED, "freed", I8)                                                            \
    X(KERNELS, RANK, "rank", I32)                                                                 \
    X(KERNELS, DEVICE, "device", I32) /* a row of /devices */                                     \
    X(KERNELS, STREAM, "stream", I32)                                                             \
    X(KERNELS, NAME, "name", STRING)                                                              \
    X(KERNELS, LABEL, "label", STRING) /* Kokkos's, or NCCL's collective; else empty */           \
    X(KERNELS, COMMUNICATOR, "communicator", STRING) /* NCCL's */                                 \
    X(KERNELS, BYTES, "bytes", I64)                  /* of its rows in /nccl */                   \
    X(KERNELS, START, "start_ns", I64)                                                            \
    X(KERNELS, DURATION, "duration_ns", I64)                                                      \
    X(KERNELS, LAUNCH, "launch", ROW)                                                             \
    X(KERNELS, RANGE, "range", ROW) /* the program's innermost range around the launch */         \
    X(KERNELS, MEASUREMENT, "measurement", I32) /* a row of /measurements */                      \
    X(KERNELS, GRID_X, "grid_x", I32)                                                             \
    X(KERNELS, GRID_Y, "grid_y", I32)                                                             \
    X(KERNELS, GRID_Z, "grid_z", I32)                                                             \
    X(KERNELS, BLOCK_X, "block_x", I32)                                                           \
    X(KERNELS, BLOCK_Y, "block_y", I32)                                                           \
    X(KERNELS, BLOCK_Z, "block_z", I32)                                                           \
    X(KERNELS, REGISTERS, "registers", I32)                                                       \
    X(KERNELS, SHARED, "shared_bytes", I32)                                                       \
    X(KERNELS, LOCAL, "local_bytes", I32)                                                         \
    X(KERNELS, SM_SHARED, "sm_shared_bytes", I32)                                                 \
    /* The last to end of the work that it had to follow: by stream order or an event. */         \
    X(KERNELS, AFTER_KERNEL, "after_kernel", ROW)                                                 \
    X(KERNELS, AFTER_MEMCPY, "after_memcpy", ROW)                                                 \
    X(MEMCPYS, RANK, "rank", I32)                                                                 \
    X(MEMCPYS, DEVICE, "device", I32)                                                             \
    X(MEMCPYS, STREAM, "stream", I32)                                                             \
    X(MEMCPYS, KIND, "kind", STRING)               /* HtoD, DtoH, DtoD, HtoH, PtoP, memset */     \
    X(MEMCPYS, HOST_MEMORY, "host_memory", STRING) /* pageable, pinned, managed, or empty */      \
    X(MEMCPYS, BYTES, "bytes", I64)                                                               \
    X(MEMCPYS, START, "start_ns", I64)                                                            \
    X(MEMCPYS, DURATION, "duration_ns", I64)                                                      \
    X(MEMCPYS, LAUNCH, "launch", ROW)                                                             \
    X(MEMCPYS, RANGE, "range", ROW)                                                               \
    X(MEMCPYS, AFTER_KERNEL, "after_kernel", ROW)                                                 \
    X(MEMCPYS, AFTER_MEMCPY, "after_memcpy", ROW)                                                 \
    X(RANGES, RANK, "rank", I32)                                                                  \
    X(RANGES, THREAD, "thread", I32)                                                              \
    X(RANGES, SOURCE, "source", STRING)                                                           \
    X(RANGES, DOMAIN, "domain", STRING)                                                           \
    X(RANGES, NAME, "name", STRING)                                                               \
    X(RANGES, START, "start_ns", I64)                                                             \
    X(RANGES, DURATION, "duration_ns", I64)                                                       \
    /* NCCL's calls that move data. Sorted by rank, thread and time. */                           \
    X(NCCL, RANK, "rank", I32)                                                                    \
    X(NCCL, NAME, "name", STRING)                                                                 \
    X(NCCL, TIME, "time_ns", I64)                                                                 \
    X(NCCL, COMMUNICATOR, "communicator", STRING)                                                 \
    X(NCCL, PEER, "comm_peer", I32) /* or the root; a rank of the communicator */                 \
    X(NCCL, BYTES, "bytes", I64)                                                                  \
    X(NCCL, KERNEL, "kernel", ROW)                                                                \
    X(NCCL, OPERATION, "operation", I64) /* shared by the calls that meet */                      \
    /* The threads and streams that the program named. One of the two is -1. */                   \
    X(TRACKS, RANK, "rank", I32)                                                                  \
    X(TRACKS, THREAD, "thread", I32)                                                              \
    X(TRACKS, STREAM, "stream", I32)                                                              \
    X(TRACKS, NAME, "name", STRING)                                                               \
    X(MEASUREMENTS, RANK, "rank", I32)                                                            \
    X(MEASUREMENTS, KERNEL, "kernel", ROW)                                                        \
    X(MEASUREMENTS, MODE, "mode", STRING)                                                         \
    X(MEASUREMENTS, REASON, "reason", STRING)                                                     \
    X(MEASUREMENTS, PASSES, "passes", I32)                                                        \
    X(MEASUREMENTS, PASSES_NEEDED, "passes_needed", I32)                                          \
    X(MEASUREMENTS, COMPLETE, "complete", I8)                                                     \
    X(MEASUREMENTS, CAVEATS, "caveats", STRING)                                                   \
    X(METRICS, MEASUREMENT, "measurement", I32)                                                   \
    X(METRICS, NAME, "name", STRING)                                                              \
    X(METRICS, UNIT, "unit", STRING)                                                              \
    X(METRICS, VALUE, "value", F64)                                                               \
    X(SAMPLES, DEVICE, "device", I32)                                                             \
    X(SAMPLES, NAME, "name", STRING)                                                              \
    X(SAMPLES, TIME, "time_ns", I64)                                                              \
    X(SAMPLES, DURATION, "duration_ns", I64) /* that the value is the mean of; 0 for a reading */ \
    X(SAMPLES, VALUE, "value", F64)                                                               \
    /* When each rank recorded, by rank and time. One without a row recorded all its run. */      \
    X(WINDOWS, RANK, "rank", I32)                                                                 \
    X(WINDOWS, START, "start_ns", I64)                                                            \
    X(WINDOWS, DURATION, "duration_ns", I64)                                                      \
    X(WINDOWS, DETAILED, "detailed", I8) /* 0 if its events are only in /totals */                \
    /* Sums of the events that have no row. Sorted by rank. */                                    \
    X(TOTALS, RANK, "rank", I32)                                                                  \
    X(TOTALS, TABLE, "table", STRING) /* where their rows would be: mpi, cuda, kernels, ... */    \
    X(TOTALS, NAME, "name", STRING)                                                               \
    X(TOTALS, DETAIL, "detail", STRING) /* a site, a copy's host memory, a range's source */      \
    X(TOTALS, CALLS, "calls", I64)                                                                \
    X(TOTALS, BYTES, "bytes", I64)                                                                \
    X(TOTALS, DURATION, "duration_ns", I64)                                                       \
    X(NOTES, RANK, "rank", I32) /* -1 if it concerns the whole job */                             \
    X(NOTES, TEXT, "text", STRING)

#define TABLE_CONSTANT(table, name) TABLE_##table,
enum table { TIMELINE_TABLES(TABLE_CONSTANT) TABLE_COUNT };

/* COL_MPI_START, COL_KERNELS_NAME, ... */
#define COLUMN_CONSTANT(table, column, name, type) COL_##table##_##column,
enum column { TIMELINE_COLUMNS(COLUMN_CONSTANT) COLUMN_COUNT };

struct column_schema {
    enum table table;
    enum column_type type;
    const char *name;
};

extern const char *const schema_tables[TABLE_COUNT];
extern const struct column_schema schema_columns[COLUMN_COUNT];

/* The bytes that one value takes in the file, before compression. */
static inline unsigned schema_type_bytes(enum column_type type)
{
    return type == TYPE_I8 ? 1 : type == TYPE_I32 || type == TYPE_STRING ? 4 : 8;
}

struct column_span {
    enum column first;
    unsigned count;
};

struct column_span schema_columns_of(enum table table);

/* As much of a hash as a column can hold. */
static inline int64_t schema_hash(uint64_t hash)
{
    return (int64_t)(hash >> 8);
}

/* A folder's own timeline: DIR.h5, also for "DIR/" and ".". The caller frees it. */
char *schema_path_for(const char *folder);
