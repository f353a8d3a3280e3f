#include "merge/scan/gpu.h"

#include "merge/scan/samples.h"

/* How far outside its log's clock readings an event may lie and still be believed. */
#define EARLY_LIMIT_NS INT64_C(10000000000)
#define LATE_LIMIT_NS INT64_C(600000000000)

/* CUPTI gives zeros, or an end before the start, for work that it could not time. */
bool gpu_place(struct scan *scan, int64_t ticks, int64_t duration, int64_t *start_ns,
               int64_t *end_ns)
{
    *start_ns = timebase_ns(&scan->timebase, ticks);
    *end_ns = max64(timebase_end_ns(&scan->timebase, ticks, duration), *start_ns);
    if (ticks <= 0 || duration < 0 || *start_ns < scan->clock_first_ns - EARLY_LIMIT_NS ||
        *end_ns > scan->clock_last_ns + LATE_LIMIT_NS) {
        scan->untimed++;
        return false;
    }
    return true;
}

struct cuda_row gpu_call(struct scan *scan, int64_t tid, int64_t name, int64_t correlation)
{
    return (struct cuda_row){.thread = scan_thread_number(scan, tid),
                             .name = scan_string(scan, name),
                             .calls = 1,
                             .correlation = correlation,
                             .mpi = NONE,
                             .waited_kernel = NONE,
                             .waited_memcpy = NONE};
}

static void take_call(struct scan *scan, int64_t ticks, const struct log_cuda_call *call)
{
    struct cuda_row row = gpu_call(scan, call->tid, call->name, max64(call->correlation, 0));
    if (!gpu_place(scan, ticks, call->duration, &row.start_ns, &row.end_ns))
        return;
    scan_cover(scan, row.start_ns, row.end_ns);
    TAPE_PUSH(&scan->tables[TABLE_CUDA], row);
}

static struct work_row work_of(const struct scan *scan, int64_t device, int64_t context,
                               int64_t stream, int64_t correlation)
{
    return (struct work_row){definitions_device(scan->definitions, device),
                             context,
                             stream,
                             .correlation = correlation,
                             .launch = NONE,
                             .range = NONE,
                             .after_kernel = NONE,
                             .after_memcpy = NONE};
}

static int64_t measurement_row(const struct scan *scan, int64_t id)
{
    const int64_t *row = id ? map_find(&scan->measurement_rows, (uint64_t)id) : NULL;
    return row ? *row : NONE;
}

static void take_kernel(struct scan *scan, int64_t ticks, const struct log_kernel *it)
{
    struct kernel_row row = {work_of(scan, it->device, it->context, it->stream, it->correlation),
                             scan_string(scan, it->name),
                             measurement_row(scan, it->measurement),
                             it->grid_x,
                             it->grid_y,
                             it->grid_z,
                             it->block_x,
                             it->block_y,
                             it->block_z,
                             it->registers,
                             it->shared_bytes,
                             it->local_bytes,
                             it->sm_shared_bytes,
                             .bytes = NONE};
    if (gpu_place(scan, ticks, it->duration, &row.work.start_ns, &row.work.end_ns))
        TAPE_PUSH(&scan->tables[TABLE_KERNELS], row);
}

static void take_memcpy(struct scan *scan, int64_t ticks, const struct log_memcpy *it)
{
    struct memcpy_row row = {work_of(scan, it->device, it->context, it->stream, it->correlation),
                             scan_string(scan, it->kind), scan_string(scan, it->host_memory),
                             amount_of(it->bytes)};
    if (gpu_place(scan, ticks, it->duration, &row.work.start_ns, &row.work.end_ns))
        TAPE_PUSH(&scan->tables[TABLE_MEMCPYS], row);
}

static void take_sample(struct scan *scan, int64_t ticks, const struct log_gpu_sample *sample)
{
    struct sample_row row = {definitions_device(scan->definitions, sample->device),
                             scan_string(scan, sample->name), .value_bits = sample->value_bits};
    if (!gpu_place(scan, ticks, 0, &row.time_ns, &row.end_ns))
        return;
    scan_cover(scan, row.time_ns, row.time_ns);
    TAPE_PUSH(&scan->tables[TABLE_SAMPLES], row);
}

static void take_counters(struct scan *scan, const struct log_record *record)
{
    int64_t start_ns, end_ns;
    if (gpu_place(scan, record->ticks, record->gpu_counters.duration, &start_ns, &end_ns))
        samples_take_counters(scan, record, start_ns, end_ns);
}

static void take_measurement(struct scan *scan, const struct log_measurement *it)
{
    struct measurement_row row = {NONE,
                                  scan_string(scan, it->mode),
                                  scan_string(scan, it->reason),
                                  it->passes,
                                  it->passes_needed,
                                  it->complete != 0,
                                  scan_string(scan, it->caveats)};
    *map_at(&scan->measurement_rows, (uint64_t)it->id, 0) =
        TAPE_PUSH(&scan->tables[TABLE_MEASUREMENTS], row);
}

static void take_ordering(struct scan *scan, const struct log_cuda_ordering *it)
{
    TAPE_PUSH(&scan->orderings, (struct log_cuda_sync){it->correlation, it->kind, it->context,
                                                       it->stream, it->event});
}

void gpu_take(struct scan *scan, const struct log_record *record)
{
    switch (record->kind) {
    case LOG_CUDA_CALL:
        take_call(scan, record->ticks, &record->cuda_call);
        break;
    case LOG_CUDA_POLLS:
        gpu_take_polls(scan, record->ticks, &record->cuda_polls);
        break;
    case LOG_CUDA_STUCK:
        gpu_take_stuck(scan, record->ticks, &record->cuda_stuck);
        break;
    case LOG_LAST_LAUNCH:
        scan->last_launch = scan_string(scan, record->last_launch.name);
        break;
    case LOG_CUDA_MEMORY:
        gpu_take_memory(scan, record->ticks, &record->cuda_memory);
        break;
    case LOG_KERNEL:
        take_kernel(scan, record->ticks, &record->kernel);
        break;
    case LOG_MEMCPY:
        take_memcpy(scan, record->ticks, &record->memcpy);
        break;
    case LOG_GPU_COUNTERS:
        take_counters(scan, record);
        break;
    case LOG_GPU_SAMPLE:
        take_sample(scan, record->ticks, &record->gpu_sample);
        break;
    case LOG_CUDA_SYNC:
        TAPE_PUSH(&scan->orderings, record->cuda_sync);
        break;
    case LOG_CUDA_ORDERING:
        take_ordering(scan, &record->cuda_ordering);
        break;
    case LOG_CUDA_STREAM:
        *map_at(&scan->stream_kinds,
                gpu_stream_key(record->cuda_stream.context, record->cuda_stream.stream), 0) =
            record->cuda_stream.kind;
        break;
    case LOG_MEASUREMENT:
        take_measurement(scan, &record->measurement);
        break;
    case LOG_METRIC: /* with the log's id of its measurement, for now */
        TAPE_PUSH(
            &scan->tables[TABLE_METRICS],
            (struct metric_row){record->metric.measurement, scan_string(scan, record->metric.name),
                                scan_string(scan, record->metric.unit), record->metric.value_bits});
        break;
    default:
        break;
    }
}

static int compare_metrics(const void *a, const void *b)
{
    return COMPARE(((const struct metric_row *)a)->measurement,
                   ((const struct metric_row *)b)->measurement);
}

static void link_metrics(struct scan *scan)
{
    struct tape logged = scan->tables[TABLE_METRICS], *metrics = &scan->tables[TABLE_METRICS];
    *metrics = TAPE_OF(struct metric_row);
    for (int64_t i = 0; i < logged.count; i++) {
        struct metric_row metric = *(const struct metric_row *)tape_get(&logged, i);
        metric.measurement = measurement_row(scan, metric.measurement);
        if (metric.measurement != NONE)
            TAPE_PUSH(metrics, metric);
    }
    tape_clear(&logged);
    tape_sort(metrics, compare_metrics);
}

static void link_measurements(struct scan *scan)
{
    struct tape *measurements = &scan->tables[TABLE_MEASUREMENTS];
    struct tape_reader kernels = {.tape = &scan->tables[TABLE_KERNELS]};
    const struct kernel_row *kernel;
    for (int64_t row = 0; measurements->count && (kernel = tape_read(&kernels, row)); row++) {
        if (kernel->measurement == NONE)
            continue;
        struct measurement_row *measurement = tape_edit(measurements, kernel->measurement);
        measurement->kernel = measurement->kernel == NONE ? row : measurement->kernel;
    }
    tape_reader_free(&kernels);
}

void gpu_finish(struct scan *scan)
{
    gpu_add_polls(scan);
    gpu_add_stuck(scan);
    gpu_join_launches(scan);
    gpu_find_pending(scan);
    gpu_pair_allocations(scan);
    link_measurements(scan);
    link_metrics(scan);
    gpu_find_order(scan);
    samples_sort(scan);
}
