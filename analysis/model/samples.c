#include "analysis/model/samples.h"

#include <math.h>

#include "analysis/model/work.h"
#include "engine/heap.h"

static enum table table_of(int kind)
{
    return kind == WORK_KERNEL ? TABLE_KERNELS : TABLE_MEMCPYS;
}

static bool find_rows(struct sample_index *index)
{
    struct timeline *timeline = index->timeline;
    bool found = false;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_SAMPLES); row++) {
        if (timeline_value(timeline, COL_SAMPLES_DURATION, row) <= 0)
            continue;
        int64_t device = timeline_value(timeline, COL_SAMPLES_DEVICE, row);
        if (device < 0)
            continue;
        struct rows *rows = &index->devices[device].samples;
        *rows = (struct rows){rows->end ? rows->first : row, row + 1};
        found = true;
    }
    return found;
}

static void find_users(struct sample_index *index, int64_t rank, int kind)
{
    struct rows rows = timeline_rank_rows(index->timeline, table_of(kind), rank);
    for (int64_t row = rows.first; row < rows.end; row++) {
        int64_t device = timeline_value(index->timeline, work_columns[kind].device, row);
        struct device_rows *own = device < 0 ? NULL : &index->devices[device];
        if (own && (!own->ranks.count || own->ranks.items[own->ranks.count - 1] != rank))
            VEC_PUSH(&own->ranks, rank);
    }
}

bool samples_index(struct sample_index *index, struct timeline *timeline)
{
    *index = (struct sample_index){timeline};
    index->devices =
        memory_zeroed(timeline_rows(timeline, TABLE_DEVICES) + 1, sizeof *index->devices);
    if (!find_rows(index)) {
        free(index->devices);
        return false;
    }
    for (int64_t rank = 0; rank < timeline_rows(timeline, TABLE_RANKS); rank++) {
        find_users(index, rank, WORK_KERNEL);
        find_users(index, rank, WORK_COPY);
    }
    return true;
}

void samples_free_index(struct sample_index *index)
{
    for (int64_t device = 0; device < timeline_rows(index->timeline, TABLE_DEVICES); device++)
        VEC_FREE(&index->devices[device].ranks);
    free(index->devices);
}

struct work_feed samples_open_feed(struct timeline *timeline, int kind, int64_t rank,
                                   int64_t device)
{
    return (struct work_feed){timeline_cursor(timeline, work_columns[kind].device),
                              timeline_cursor(timeline, work_columns[kind].start),
                              timeline_cursor(timeline, work_columns[kind].start + 1),
                              timeline_rank_rows(timeline, table_of(kind), rank), device};
}

bool samples_feed(struct work_feed *feed)
{
    while (feed->left.first < feed->left.end) {
        feed->row = feed->left.first++;
        if (cursor_at(&feed->devices, feed->row) != feed->device)
            continue;
        int64_t start_ns = cursor_at(&feed->starts, feed->row);
        feed->period = (struct period){start_ns, start_ns + cursor_at(&feed->durations, feed->row)};
        return true;
    }
    cursor_free(&feed->devices);
    cursor_free(&feed->starts);
    cursor_free(&feed->durations);
    return false;
}

struct gpu_sample *samples_after(const struct gpu_samples *samples, int64_t ns)
{
    return samples->items + VEC_FIRST_AFTER(samples, period.end_ns, ns);
}

/* A sample's rows follow each other. */
static void take_row(const struct sample_index *index, int64_t row, struct gpu_samples *samples)
{
    struct timeline *timeline = index->timeline;
    enum counter counter = timeline_word(timeline, COL_SAMPLES_NAME, row);
    int64_t start_ns = timeline_value(timeline, COL_SAMPLES_TIME, row);
    int64_t end_ns = start_ns + timeline_value(timeline, COL_SAMPLES_DURATION, row);
    if (counter == SAMPLED_COUNT || end_ns <= start_ns)
        return;
    if (!samples->count || samples->items[samples->count - 1].period.start_ns != start_ns) {
        struct gpu_sample sample = {{start_ns, end_ns}};
        for (size_t i = 0; i < SAMPLED_COUNT; i++)
            sample.values[i] = NAN;
        VEC_PUSH(samples, sample);
    }
    samples->items[samples->count - 1].values[counter] =
        (float)timeline_real(timeline, COL_SAMPLES_VALUE, row);
}

static int compare_samples(const void *left, const void *right)
{
    return COMPARE(((const struct gpu_sample *)left)->period.start_ns,
                   ((const struct gpu_sample *)right)->period.start_ns);
}

/* Several ranks may have sampled the GPU, one after the other. */
static void put_in_order(struct gpu_samples *samples)
{
    size_t kept = 0;
    VEC_SORT(samples, compare_samples);
    VEC_EACH (samples, sample) {
        if (kept)
            sample->period.start_ns =
                max64(sample->period.start_ns, samples->items[kept - 1].period.end_ns);
        if (sample->period.start_ns < sample->period.end_ns)
            samples->items[kept++] = *sample;
    }
    samples->count = kept;
}

static void add_work(const struct sample_index *index, int64_t device, struct gpu_samples *samples)
{
    const struct device_rows *own = &index->devices[device];
    struct work_feed *feeds = memory_zeroed(WORK_KINDS * own->ranks.count + 1, sizeof *feeds);
    struct work_feed *next = feeds;
    struct heap queue = {0};
    VEC_EACH (&own->ranks, rank) {
        for (int kind = 0; kind < WORK_KINDS; kind++, next++) {
            *next = samples_open_feed(index->timeline, kind, *rank, device);
            if (samples_feed(next))
                heap_push(&queue, next->period.start_ns, next - feeds);
        }
    }
    for (int64_t until_ns = -TIMELINE_MAX_NS; queue.count;) {
        struct work_feed *feed = &feeds[heap_pop(&queue).value];
        struct period work = feed->period;
        SAMPLES_MEETING (samples, work, sample) {
            sample->work_ns += period_overlap(sample->period, work.start_ns, work.end_ns);
            sample->busy_ns +=
                period_overlap(sample->period, max64(work.start_ns, until_ns), work.end_ns);
        }
        until_ns = max64(until_ns, work.end_ns);
        if (samples_feed(feed))
            heap_push(&queue, feed->period.start_ns, feed - feeds);
    }
    VEC_FREE(&queue);
    free(feeds);
}

struct gpu_samples samples_load(const struct sample_index *index, int64_t device)
{
    struct gpu_samples samples = {0};
    struct rows rows = index->devices[device].samples;
    for (int64_t row = rows.first; row < rows.end; row++)
        if (timeline_value(index->timeline, COL_SAMPLES_DEVICE, row) == device)
            take_row(index, row, &samples);
    put_in_order(&samples);
    if (samples.count)
        add_work(index, device, &samples);
    return samples;
}

/* The readings that were taken before this time, and still held at it. */
static struct map find_standing(struct timeline *timeline, int64_t ns)
{
    struct map standing = {0}, earlier = {0};
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_SAMPLES); row++) {
        if (timeline_value(timeline, COL_SAMPLES_DURATION, row))
            continue;
        uint64_t key = (uint64_t)timeline_value(timeline, COL_SAMPLES_DEVICE, row) << 32 |
                       (uint64_t)timeline_value(timeline, COL_SAMPLES_NAME, row);
        int64_t time_ns = timeline_value(timeline, COL_SAMPLES_TIME, row);
        int64_t *before = map_at(&earlier, key, -1);
        if (time_ns > ns && *before >= 0)
            map_at(&standing, *before, 0);
        *before = time_ns < ns ? row : -1;
    }
    map_free(&earlier);
    return standing;
}

struct sample_filter samples_filter(struct timeline *timeline, struct period period)
{
    return (struct sample_filter){timeline, period, find_standing(timeline, period.start_ns)};
}

void samples_free_filter(struct sample_filter *filter)
{
    map_free(&filter->standing);
}

bool samples_is_shown(const struct sample_filter *filter, int64_t row)
{
    int64_t time_ns = timeline_value(filter->timeline, COL_SAMPLES_TIME, row);
    return timeline_value(filter->timeline, COL_SAMPLES_DEVICE, row) >= 0 &&
           (period_holds(filter->period, time_ns, time_ns) || map_find(&filter->standing, row));
}

int64_t samples_shown_ns(const struct sample_filter *filter, int64_t row)
{
    return max64(filter->period.start_ns, timeline_value(filter->timeline, COL_SAMPLES_TIME, row));
}
