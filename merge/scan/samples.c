#include "merge/scan/samples.h"

#include "metrics/sampled.h"

void samples_take_counters(struct scan *scan, const struct log_record *record, int64_t start_ns,
                           int64_t end_ns)
{
    int64_t device = definitions_device(scan->definitions, record->gpu_counters.device);
    for (enum counter counter = 0; counter < SAMPLED_COUNT && end_ns > start_ns; counter++) {
        int64_t amount = record->fields[LOG_GPU_COUNTERS_FIRST + counter];
        struct sample_row row = {device,
                                 catalog_find(&scan->job->catalog, sampled_counters[counter].name),
                                 start_ns, end_ns};
        if (amount < 0 || row.name < 0)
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

void samples_sort(struct scan *scan)
{
    tape_sort(&scan->tables[TABLE_SAMPLES], compare_samples);
}
