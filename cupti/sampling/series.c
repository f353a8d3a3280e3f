#include "cupti/sampling/series.h"

#include <inttypes.h>
#include <math.h>

#include "cupti/wait.h"
#include "cupti/warning.h"
#include "record/recorder.h"
#include "record/stream.h"

_Static_assert(sizeof(struct log_gpu_counters) ==
                   (LOG_GPU_COUNTERS_FIRST + SAMPLED_COUNT) * sizeof(int64_t),
               "the record has a value for each counter");

#define LOSS_REMEDY "give --gpu-metrics a longer interval, or the rank a spare core"

void series_begin(struct series *series)
{
    for (size_t i = 0; i < SAMPLED_COUNT; i++)
        recorder_string(sampled_counters[i].name);
    series->interval_ticks = ticks_from_ns(recorder_settings()->gpu_metrics_ns);
    series->began_ticks = series->reached_ticks = ticks_now();
}

void series_end(struct series *series, int64_t end_ticks)
{
    if (end_ticks > series->reached_ticks)
        series->lost += (end_ticks - series->reached_ticks) / series->interval_ticks;
}

static bool is_timed(const struct series *series, uint64_t start, uint64_t end)
{
    int64_t slack = ticks_from_ns(SECOND_NS / 10);
    return start < end && end < (uint64_t)(ticks_now() + slack) &&
           (int64_t)start > series->began_ticks - slack;
}

static int64_t coded(enum counter counter, double value)
{
    if (sampled_counters[counter].kind == COUNTER_SHARE)
        value *= LOG_UNITS_PER_PERCENT;
    return isfinite(value) && value >= 0 && value < 1e18 ? (int64_t)(value + 0.5) : -1;
}

/* A session's first sample has no valid start, and is no loss. */
void series_add(struct series *series, uint64_t start_ticks, uint64_t end_ticks,
                const double values[SAMPLED_COUNT])
{
    if (!is_timed(series, start_ticks, end_ticks)) {
        if (series->reached_ticks == series->began_ticks)
            series->reached_ticks += series->interval_ticks;
        else
            series->untimed++;
        return;
    }
    struct log_record record = {
        .gpu_counters = {(int64_t)(end_ticks - start_ticks), series->device->ordinal}};
    for (enum counter counter = 0; counter < SAMPLED_COUNT; counter++)
        record.fields[LOG_GPU_COUNTERS_FIRST + counter] = coded(counter, values[counter]);
    stream_append(LOG_GPU_COUNTERS, (int64_t)start_ticks, record.fields);
    series_end(series, (int64_t)start_ticks + series->interval_ticks / 2);
    series->reached_ticks = (int64_t)end_ticks;
    series->kept++;
}

/* Said at once, since the job may be killed before the count is. */
void series_count_overflow(struct series *series)
{
    if (series->overflows++ == 0)
        warning_share("some GPU metrics are lost: the GPU's buffer of samples overflowed; %s",
                      LOSS_REMEDY);
}

void series_finish(const struct series *series)
{
    if (series->lost)
        recorder_note("%" PRId64 " of %" PRId64 " samples of %s were lost (overflows: %" PRId64
                      ", samples without valid times: %" PRId64 ")",
                      series->lost, series->lost + series->kept, series->device->uuid,
                      series->overflows, series->untimed);
    if (!series->kept && series->untimed > 1)
        warning_share("GPU metrics are lost: CUPTI gave their samples no valid times; try a newer "
                      "CUDA Toolkit");
    else if (!series->overflows && series->lost > 10 && series->lost > series->kept / 100)
        warning_share("some GPU metrics are lost: CUPTI did not hand over all samples; %s",
                      LOSS_REMEDY);
}
