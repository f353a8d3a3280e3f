/* The handler for --gpu-metrics: a row of /gpu_samples for each value of a LOG_GPU_COUNTERS. It
 * also sorts that table, to which the GPU's handlers add. */
#include "merge/scan/handler.h"
#include "metrics/sampled.h"

static void take(struct scan *scan, void *state, struct scan_stream *stream,
                 const struct log_record *record)
{
    int64_t start_ns, end_ns;
    (void)state, (void)stream;
    if (record->kind != LOG_GPU_COUNTERS ||
        !scan_place_gpu_event(scan, record->ticks, record->gpu_counters.duration, &start_ns,
                              &end_ns))
        return;
    int64_t device = definitions_device(scan->definitions, record->gpu_counters.device);
    for (enum counter counter = 0; counter < SAMPLED_COUNT && end_ns > start_ns; counter++) {
        int64_t amount = record->fields[LOG_GPU_COUNTERS_FIRST + counter];
        struct sample_row row = {device, scan_word(scan, WORDS_SAMPLED, counter), start_ns, end_ns};
        if (amount < 0)
            continue;
        /* Bytes a nanosecond are GB/s. */
        double value = (double)amount / (sampled_counters[counter].kind == COUNTER_SHARE
                                             ? LOG_UNITS_PER_PERCENT
                                             : (double)(end_ns - start_ns));
        memcpy(&row.value_bits, &value, sizeof value);
        TAPE_PUSH(&scan->tables[TABLE_SAMPLES], row);
    }
    scan_cover(scan, start_ns, end_ns);
}

static int compare_samples(const void *left, const void *right)
{
    return COMPARE(((const struct sample_row *)left)->time_ns,
                   ((const struct sample_row *)right)->time_ns);
}

static void end(struct scan *scan, void *state)
{
    (void)state;
    tape_sort(&scan->tables[TABLE_SAMPLES], compare_samples);
}

const struct handler samples_handler = {CLASS_SAMPLING, .take = take, .end = end};
