#include "merge/output/columns.h"

#include "merge/rows.h"

enum conversion {
    AS_OWN_RANK, /* the column has no field */
    AS_IS,
    AS_TIME,
    AS_DURATION,   /* the field is the start, and the next one the end */
    AS_BETWEEN,    /* the field is the start; then come the end, the calls and the time between */
    AS_ROW,        /* of the same rank, in the table `target` */
    AS_SENDER_ROW, /* of a message's sender, in /mpi */
    AS_COLLECTIVE, /* the field is the series, and the next one the turn */
};

struct recipe {
    enum conversion conversion;
    size_t field;
    enum table target;
};

#define FROM(type, member, how)            \
    {                                      \
        how, FIELD_AT(struct type, member) \
    }
#define SAME(type, member) FROM(type, member, AS_IS)
#define ROW_OF(table, type, member)                          \
    {                                                        \
        AS_ROW, FIELD_AT(struct type, member), TABLE_##table \
    }

static const struct recipe recipes[COLUMN_COUNT] = {
    [COL_MPI_THREAD] = SAME(call_row, thread),
    [COL_MPI_NAME] = SAME(call_row, name),
    [COL_MPI_START] = FROM(call_row, start_ns, AS_TIME),
    [COL_MPI_DURATION] = FROM(call_row, start_ns, AS_DURATION),
    [COL_MPI_CALLS] = SAME(call_row, calls),
    [COL_MPI_BETWEEN] = FROM(call_row, start_ns, AS_BETWEEN),
    [COL_MPI_COMM] = SAME(call_row, comm),
    [COL_MPI_PEER] = SAME(call_row, peer),
    [COL_MPI_TAG] = SAME(call_row, tag),
    [COL_MPI_BYTES] = SAME(call_row, bytes),
    [COL_MPI_COLLECTIVE] = FROM(call_row, series, AS_COLLECTIVE),
    [COL_MPI_SITE] = SAME(call_row, site),
    [COL_MPI_DEVICE_BUFFER] = SAME(call_row, device_buffer),

    [COL_MESSAGES_SRC] = SAME(message_row, src),
    [COL_MESSAGES_COMM] = SAME(message_row, comm),
    [COL_MESSAGES_TAG] = SAME(message_row, tag),
    [COL_MESSAGES_BYTES] = SAME(message_row, bytes),
    [COL_MESSAGES_SEND] = FROM(message_row, send, AS_SENDER_ROW),
    [COL_MESSAGES_SEND_DONE] = FROM(message_row, send_done, AS_SENDER_ROW),
    [COL_MESSAGES_RECV_POST] = ROW_OF(MPI, message_row, recv_post),
    [COL_MESSAGES_RECV] = ROW_OF(MPI, message_row, recv),

    [COL_COMPLETIONS_COLLECTIVE] = FROM(completion_row, series, AS_COLLECTIVE),
    [COL_COMPLETIONS_MADE] = ROW_OF(MPI, completion_row, made),
    [COL_COMPLETIONS_START] = ROW_OF(MPI, completion_row, start),
    [COL_COMPLETIONS_DONE] = ROW_OF(MPI, completion_row, done),

    [COL_PENDING_MPI] = ROW_OF(MPI, pending_row, mpi),
    [COL_PENDING_KIND] = SAME(pending_row, kind),
    [COL_PENDING_POSTED] = ROW_OF(MPI, pending_row, posted),
    [COL_PENDING_COMM] = SAME(pending_row, comm),
    [COL_PENDING_PEER] = SAME(pending_row, peer),
    [COL_PENDING_TAG] = SAME(pending_row, tag),
    [COL_PENDING_COLLECTIVE] = FROM(pending_row, series, AS_COLLECTIVE),

    [COL_CUDA_THREAD] = SAME(cuda_row, thread),
    [COL_CUDA_NAME] = SAME(cuda_row, name),
    [COL_CUDA_START] = FROM(cuda_row, start_ns, AS_TIME),
    [COL_CUDA_DURATION] = FROM(cuda_row, start_ns, AS_DURATION),
    [COL_CUDA_CALLS] = SAME(cuda_row, calls),
    [COL_CUDA_BETWEEN] = FROM(cuda_row, start_ns, AS_BETWEEN),
    [COL_CUDA_MPI] = ROW_OF(MPI, cuda_row, mpi),
    [COL_CUDA_BLOCKING] = SAME(cuda_row, blocking),
    [COL_CUDA_WAITED_KERNEL] = ROW_OF(KERNELS, cuda_row, waited_kernel),
    [COL_CUDA_WAITED_MEMCPY] = ROW_OF(MEMCPYS, cuda_row, waited_memcpy),

    [COL_CUDA_PENDING_CUDA] = ROW_OF(CUDA, cuda_pending_row, cuda),
    [COL_CUDA_PENDING_LAST_LAUNCH] = SAME(cuda_pending_row, last_launch),

    [COL_ALLOCATIONS_DEVICE] = SAME(allocation_row, device),
    [COL_ALLOCATIONS_KIND] = SAME(allocation_row, kind),
    [COL_ALLOCATIONS_BYTES] = SAME(allocation_row, bytes),
    [COL_ALLOCATIONS_START] = FROM(allocation_row, start_ns, AS_TIME),
    [COL_ALLOCATIONS_DURATION] = FROM(allocation_row, start_ns, AS_DURATION),
    [COL_ALLOCATIONS_FREED] = SAME(allocation_row, freed),

    [COL_KERNELS_DEVICE] = SAME(work_row, device),
    [COL_KERNELS_STREAM] = SAME(work_row, stream),
    [COL_KERNELS_NAME] = SAME(kernel_row, name),
    [COL_KERNELS_LABEL] = SAME(kernel_row, label),
    [COL_KERNELS_COMMUNICATOR] = SAME(kernel_row, communicator),
    [COL_KERNELS_BYTES] = SAME(kernel_row, bytes),
    [COL_KERNELS_START] = FROM(work_row, start_ns, AS_TIME),
    [COL_KERNELS_DURATION] = FROM(work_row, start_ns, AS_DURATION),
    [COL_KERNELS_LAUNCH] = ROW_OF(CUDA, work_row, launch),
    [COL_KERNELS_RANGE] = ROW_OF(RANGES, work_row, range),
    [COL_KERNELS_MEASUREMENT] = ROW_OF(MEASUREMENTS, kernel_row, measurement),
    [COL_KERNELS_GRID_X] = SAME(kernel_row, grid_x),
    [COL_KERNELS_GRID_Y] = SAME(kernel_row, grid_y),
    [COL_KERNELS_GRID_Z] = SAME(kernel_row, grid_z),
    [COL_KERNELS_BLOCK_X] = SAME(kernel_row, block_x),
    [COL_KERNELS_BLOCK_Y] = SAME(kernel_row, block_y),
    [COL_KERNELS_BLOCK_Z] = SAME(kernel_row, block_z),
    [COL_KERNELS_REGISTERS] = SAME(kernel_row, registers),
    [COL_KERNELS_SHARED] = SAME(kernel_row, shared_bytes),
    [COL_KERNELS_LOCAL] = SAME(kernel_row, local_bytes),
    [COL_KERNELS_SM_SHARED] = SAME(kernel_row, sm_shared_bytes),
    [COL_KERNELS_AFTER_KERNEL] = ROW_OF(KERNELS, work_row, after_kernel),
    [COL_KERNELS_AFTER_MEMCPY] = ROW_OF(MEMCPYS, work_row, after_memcpy),

    [COL_MEMCPYS_DEVICE] = SAME(work_row, device),
    [COL_MEMCPYS_STREAM] = SAME(work_row, stream),
    [COL_MEMCPYS_KIND] = SAME(memcpy_row, kind),
    [COL_MEMCPYS_HOST_MEMORY] = SAME(memcpy_row, host_memory),
    [COL_MEMCPYS_BYTES] = SAME(memcpy_row, bytes),
    [COL_MEMCPYS_START] = FROM(work_row, start_ns, AS_TIME),
    [COL_MEMCPYS_DURATION] = FROM(work_row, start_ns, AS_DURATION),
    [COL_MEMCPYS_LAUNCH] = ROW_OF(CUDA, work_row, launch),
    [COL_MEMCPYS_RANGE] = ROW_OF(RANGES, work_row, range),
    [COL_MEMCPYS_AFTER_KERNEL] = ROW_OF(KERNELS, work_row, after_kernel),
    [COL_MEMCPYS_AFTER_MEMCPY] = ROW_OF(MEMCPYS, work_row, after_memcpy),

    [COL_RANGES_THREAD] = SAME(range_row, thread),
    [COL_RANGES_SOURCE] = SAME(range_row, source),
    [COL_RANGES_DOMAIN] = SAME(range_row, domain),
    [COL_RANGES_NAME] = SAME(range_row, name),
    [COL_RANGES_START] = FROM(range_row, start_ns, AS_TIME),
    [COL_RANGES_DURATION] = FROM(range_row, start_ns, AS_DURATION),

    [COL_NCCL_NAME] = SAME(nccl_row, name),
    [COL_NCCL_TIME] = FROM(nccl_row, time_ns, AS_TIME),
    [COL_NCCL_COMMUNICATOR] = SAME(nccl_row, communicator),
    [COL_NCCL_PEER] = SAME(nccl_row, peer),
    [COL_NCCL_BYTES] = SAME(nccl_row, bytes),
    [COL_NCCL_KERNEL] = ROW_OF(KERNELS, nccl_row, kernel),
    [COL_NCCL_OPERATION] = SAME(nccl_row, operation),

    [COL_TRACKS_THREAD] = SAME(track_row, thread),
    [COL_TRACKS_STREAM] = SAME(track_row, stream),
    [COL_TRACKS_NAME] = SAME(track_row, name),

    [COL_MEASUREMENTS_KERNEL] = ROW_OF(KERNELS, measurement_row, kernel),
    [COL_MEASUREMENTS_MODE] = SAME(measurement_row, mode),
    [COL_MEASUREMENTS_REASON] = SAME(measurement_row, reason),
    [COL_MEASUREMENTS_PASSES] = SAME(measurement_row, passes),
    [COL_MEASUREMENTS_PASSES_NEEDED] = SAME(measurement_row, passes_needed),
    [COL_MEASUREMENTS_COMPLETE] = SAME(measurement_row, complete),
    [COL_MEASUREMENTS_CAVEATS] = SAME(measurement_row, caveats),

    [COL_METRICS_MEASUREMENT] = ROW_OF(MEASUREMENTS, metric_row, measurement),
    [COL_METRICS_NAME] = SAME(metric_row, name),
    [COL_METRICS_UNIT] = SAME(metric_row, unit),
    [COL_METRICS_VALUE] = SAME(metric_row, value_bits),

    [COL_SAMPLES_DEVICE] = SAME(sample_row, device),
    [COL_SAMPLES_NAME] = SAME(sample_row, name),
    [COL_SAMPLES_TIME] = FROM(sample_row, time_ns, AS_TIME),
    [COL_SAMPLES_DURATION] = FROM(sample_row, time_ns, AS_DURATION),
    [COL_SAMPLES_VALUE] = SAME(sample_row, value_bits),

    [COL_WINDOWS_START] = FROM(window_row, start_ns, AS_TIME),
    [COL_WINDOWS_DURATION] = FROM(window_row, start_ns, AS_DURATION),
    [COL_WINDOWS_DETAILED] = SAME(window_row, detailed),

    [COL_TOTALS_TABLE] = SAME(total_row, kind),
    [COL_TOTALS_NAME] = SAME(total_row, name),
    [COL_TOTALS_DETAIL] = SAME(total_row, detail),
    [COL_TOTALS_CALLS] = SAME(total_row, calls),
    [COL_TOTALS_BYTES] = SAME(total_row, bytes),
    [COL_TOTALS_DURATION] = SAME(total_row, duration_ns),
};

static const size_t row_fields[TABLE_COUNT] = {
    [TABLE_MPI] = FIELDS_OF(struct call_row),
    [TABLE_MESSAGES] = FIELDS_OF(struct message_row),
    [TABLE_COMPLETIONS] = FIELDS_OF(struct completion_row),
    [TABLE_PENDING] = FIELDS_OF(struct pending_row),
    [TABLE_CUDA] = FIELDS_OF(struct cuda_row),
    [TABLE_CUDA_PENDING] = FIELDS_OF(struct cuda_pending_row),
    [TABLE_ALLOCATIONS] = FIELDS_OF(struct allocation_row),
    [TABLE_KERNELS] = FIELDS_OF(struct kernel_row),
    [TABLE_MEMCPYS] = FIELDS_OF(struct memcpy_row),
    [TABLE_RANGES] = FIELDS_OF(struct range_row),
    [TABLE_NCCL] = FIELDS_OF(struct nccl_row),
    [TABLE_TRACKS] = FIELDS_OF(struct track_row),
    [TABLE_MEASUREMENTS] = FIELDS_OF(struct measurement_row),
    [TABLE_METRICS] = FIELDS_OF(struct metric_row),
    [TABLE_SAMPLES] = FIELDS_OF(struct sample_row),
    [TABLE_WINDOWS] = FIELDS_OF(struct window_row),
    [TABLE_TOTALS] = FIELDS_OF(struct total_row),
};

size_t columns_row_fields(enum table table)
{
    return row_fields[table];
}

bool columns_needs_clocks(enum column column)
{
    enum conversion conversion = recipes[column].conversion;
    return conversion == AS_TIME || conversion == AS_DURATION || conversion == AS_BETWEEN;
}

static inline int64_t duration_of(const struct clock_map *map, const int64_t *ends_ns)
{
    return (int64_t)((uint64_t)clock_to_reference(map, ends_ns[1]) -
                     (uint64_t)clock_to_reference(map, ends_ns[0]));
}

/* It must fit into the converted duration. */
static inline int64_t between_of(const struct clock_map *map, const int64_t *times)
{
    int64_t between_ns = times[3], duration_ns = between_ns ? duration_of(map, times) : 0;
    return between_ns < duration_ns ? between_ns : duration_ns;
}

static inline __attribute__((always_inline)) int64_t
convert(const struct job *job, const struct rank *rank, enum conversion conversion,
        enum table target, const int64_t *row, const int64_t *field)
{
    switch (conversion) {
    case AS_OWN_RANK:
        return rank->number;
    case AS_TIME:
        return columns_time(job, rank, *field);
    case AS_DURATION:
        return duration_of(&job->solution->maps[rank->clock], field);
    case AS_BETWEEN:
        return between_of(&job->solution->maps[rank->clock], field);
    case AS_ROW:
        return *field == NONE ? NONE : rank->first_row[target] + *field;
    case AS_SENDER_ROW:
        if (*field == NONE)
            return NONE;
        return job->by_number[((const struct message_row *)row)->src]->first_row[TABLE_MPI] +
               *field;
    case AS_COLLECTIVE:
        return *field == NONE ? NONE : rank->series.items[field[0]].first + field[1];
    default:
        return *field;
    }
}

/* Each conversion gets a loop of its own. */
#define CONVERSIONS(X) \
    X(AS_OWN_RANK)     \
    X(AS_IS) X(AS_TIME) X(AS_DURATION) X(AS_BETWEEN) X(AS_ROW) X(AS_SENDER_ROW) X(AS_COLLECTIVE)
#define CONVERT_ALL(how)                                                            \
    for (size_t i = 0; recipe.conversion == (how) && i < count; i++, rows += width) \
        values[i] = convert(job, rank, how, recipe.target, rows, rows + recipe.field);

void columns_convert(const struct job *job, const struct rank *rank, enum column column,
                     const int64_t *rows, size_t count, int64_t *restrict values)
{
    const struct recipe recipe = recipes[column];
    const size_t width = row_fields[schema_columns[column].table];
    CONVERSIONS(CONVERT_ALL)
}
