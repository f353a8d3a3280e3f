/* Sampled counters: a table for each GPU and name. Too many are thinned to means over equal steps
 * of time, but for those in the stretches of full detail, while they fit. A value holds until
 * the next; where samples of --gpu-metrics end, that is a NaN. */
#include <math.h>
#include <string.h>

#include "analysis/html/bars.h"
#include "analysis/html/block.h"
#include "analysis/model/samples.h"

enum { MOST_POINTS = 200000 };

struct counter_series {
    struct track_key key; /* its place is its name */
    struct numbers columns[SAMPLE_COLUMNS];
    int64_t first_ns, last_ns, count; /* of those that are being averaged */
    int64_t until_ns;                 /* the end of the last, if it lasted; else 0 */
    double sum;
};

struct counter_tables {
    struct scene *scene;
    VEC(struct counter_series) series;
    struct sample_filter filter;
    struct map by_name;
    int64_t count, whole_count;
};

static bool is_whole(const struct detail *detail, int64_t ns)
{
    return detail->whole[steps_index(&detail->steps, ns)];
}

/* NULL if the sample is not shown. */
static struct counter_series *series_of(struct counter_tables *samples, int64_t row,
                                        int64_t time_ns)
{
    struct timeline *timeline = samples->scene->timeline;
    int64_t device = timeline_value(timeline, COL_SAMPLES_DEVICE, row);
    int64_t name = timeline_value(timeline, COL_SAMPLES_NAME, row);
    if (!samples_is_shown(&samples->filter, row) ||
        !isfinite(timeline_real(timeline, COL_SAMPLES_VALUE, row)))
        return NULL;
    int64_t *place =
        map_at(&samples->by_name, (uint64_t)device << 32 | name, samples->series.count);
    size_t at = *place;
    /* A later rank may have had its turn at --gpu-metrics earlier. That gets a table of its own. */
    if (at < samples->series.count && samples->series.items[at].until_ns &&
        time_ns < samples->series.items[at].last_ns)
        at = *place = samples->series.count;
    if (at >= samples->series.count)
        VEC_PUSH(&samples->series,
                 (struct counter_series){
                     .key = {TRACK_SAMPLES, scene_string(samples->scene, name), device},
                     .columns = {[SAMPLE_TIME].differences = 1},
                     .last_ns = INT64_MIN});
    return &samples->series.items[at];
}

static void put_point(struct counter_series *series, int64_t time_ns, float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    numbers_put(&series->columns[SAMPLE_TIME], time_ns);
    numbers_put(&series->columns[SAMPLE_BITS], bits);
}

static void flush(struct counter_series *series)
{
    if (!series->count)
        return;
    put_point(series, series->first_ns, series->sum / (double)series->count);
    series->sum = 0;
    series->count = 0;
}

static void end_stretch(struct counter_series *series)
{
    flush(series);
    if (series->until_ns)
        put_point(series, series->until_ns, NAN);
}

/* Where ranks share a GPU and both took readings, the first one's win. */
static void add(struct counter_series *series, struct period period, double value, int64_t step_ns)
{
    int64_t time_ns = period.start_ns, length_ns = period.end_ns - period.start_ns;
    if (time_ns <= series->last_ns)
        return;
    if (series->until_ns && time_ns - series->until_ns > max64(step_ns, length_ns / 2))
        end_stretch(series);
    series->until_ns = length_ns ? period.end_ns : 0;
    if (time_ns - series->first_ns >= step_ns)
        flush(series);
    if (!series->count++)
        series->first_ns = time_ns;
    series->last_ns = time_ns;
    series->sum += value;
}

static void count_samples(struct counter_tables *samples, const struct detail *detail)
{
    struct timeline *timeline = samples->scene->timeline;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_SAMPLES); row++) {
        int64_t time_ns = samples_shown_ns(&samples->filter, row);
        bool shown = series_of(samples, row, time_ns);
        samples->count += shown;
        samples->whole_count += shown && is_whole(detail, time_ns);
    }
}

static void gather(struct counter_tables *samples, const struct detail *detail, int64_t budget)
{
    struct timeline *timeline = samples->scene->timeline;
    int64_t each = max64(1, budget / max64(1, samples->series.count));
    int64_t step_ns =
        samples->count > budget ? steps_over(samples->scene->extent, each).step_ns : 0;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_SAMPLES); row++) {
        int64_t time_ns = samples_shown_ns(&samples->filter, row);
        struct counter_series *series = series_of(samples, row, time_ns);
        bool keep = samples->whole_count <= budget && is_whole(detail, time_ns);
        struct period period = {time_ns,
                                time_ns + timeline_value(timeline, COL_SAMPLES_DURATION, row)};
        if (series)
            add(series, period, timeline_real(timeline, COL_SAMPLES_VALUE, row),
                keep ? 0 : step_ns);
    }
}

void samples_write(struct scene *scene, const struct detail *detail, double share, FILE *out)
{
    struct counter_tables samples = {scene,
                                     .filter = samples_filter(scene->timeline, scene->extent)};
    count_samples(&samples, detail);
    gather(&samples, detail, share * MOST_POINTS);
    struct block_bytes bytes = {0};
    VEC_EACH (&samples.series, series) {
        end_stretch(series);
        bytes_put_table(&bytes, series->key, series->columns, COUNT_OF(series->columns));
    }
    block_write(out, "samples", -1, bytes.items, bytes.count);
    VEC_FREE(&bytes);
    VEC_FREE(&samples.series);
    map_free(&samples.by_name);
    samples_free_filter(&samples.filter);
}
