/* The rows of /gpu_samples: one GPU's samples of --gpu-metrics with how much work ran in each, and
 * which rows a period shows. Times are as recorded. */
#pragma once

#include "analysis/input/selection.h"
#include "base/map.h"
#include "base/vec.h"
#include "metrics/sampled.h"

struct gpu_sample {
    struct period period;
    int64_t work_ns, busy_ns;    /* of kernels and copies: their sum, and their union */
    float values[SAMPLED_COUNT]; /* NaN if it was not counted */
};

/* In order of time. They do not overlap. */
struct gpu_samples {
    struct gpu_sample *items;
    size_t count, capacity;
};

/* Where each GPU's samples and work lie in the timeline. */
struct sample_index {
    struct timeline *timeline;
    struct device_rows {
        struct rows samples; /* others' may lie between */
        VEC(int64_t) ranks;  /* that gave it work, selected or not */
    } * devices;
};

/* False if there are no such samples, and then there is nothing to free. */
bool samples_index(struct sample_index *index, struct timeline *timeline);
void samples_free_index(struct sample_index *index);

struct gpu_samples samples_load(const struct sample_index *index, int64_t device);

/* The first that ends after this time, or the end of them all. */
struct gpu_sample *samples_after(const struct gpu_samples *samples, int64_t ns);

#define SAMPLES_MEETING(samples, wanted, sample)                                \
    for (struct gpu_sample *sample = samples_after(samples, (wanted).start_ns); \
         sample < (samples)->items + (samples)->count &&                        \
         sample->period.start_ns < (wanted).end_ns;                             \
         sample++)

/* One rank's kernels or copies on one GPU, in the order of their starts. */
struct work_feed {
    struct cursor devices, starts, durations;
    struct rows left;
    int64_t device, row;
    struct period period; /* of that row */
};

struct work_feed samples_open_feed(struct timeline *timeline, int kind, int64_t rank,
                                   int64_t device);

/* Moves to the next row. At the end it returns false, and has freed the feed. */
bool samples_feed(struct work_feed *feed);

/* A row without a duration is a reading, such as the memory in use. It holds until the next of its
 * GPU and name, so a period shows the one from before its start too. */
struct sample_filter {
    struct timeline *timeline;
    struct period period;
    struct map standing; /* the rows of those readings, as keys */
};

struct sample_filter samples_filter(struct timeline *timeline, struct period period);
void samples_free_filter(struct sample_filter *filter);

/* Whether the row belongs to a GPU, and the period shows it. */
bool samples_is_shown(const struct sample_filter *filter, int64_t row);

/* When. A reading from before the period is shown at the period's start. */
int64_t samples_shown_ns(const struct sample_filter *filter, int64_t row);
