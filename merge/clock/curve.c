/* Filters and interpolates samples. Ties are broken by every field, so that results repeat. */
#include "merge/clock/curve.h"

#include <math.h>

#include "merge/clock/problem.h"

enum { RUN_SAMPLES = 16 };

#define SILENCE_NS INT64_C(1000000000)

/* A slope is taken over the longer of these if possible. Under the shorter it is mostly noise. */
#define GOOD_BASELINE_NS INT64_C(4000000000)
#define LEAST_BASELINE_NS INT64_C(100000000)

static int compare_offsets(const void *left, const void *right)
{
    const struct offset_sample *a = left, *b = right;
    return a->offset_ns != b->offset_ns ? COMPARE(a->offset_ns, b->offset_ns)
                                        : COMPARE(a->merit_ns, b->merit_ns);
}

static int compare_times(const void *left, const void *right)
{
    const struct offset_sample *a = left, *b = right;
    return a->raw_ns != b->raw_ns ? COMPARE(a->raw_ns, b->raw_ns) : compare_offsets(a, b);
}

static bool beats(const struct offset_sample *a, const struct offset_sample *b, double rate)
{
    return (double)(a->merit_ns - b->merit_ns) > rate * (double)llabs(a->raw_ns - b->raw_ns);
}

void curve_keep_best(struct curve *samples, double rate)
{
    size_t kept = 0;
    VEC_SORT(samples, compare_times);
    VEC_EACH (samples, sample) {
        while (kept > 0 && beats(sample, &samples->items[kept - 1], rate))
            kept--;
        if (kept == 0 || !beats(&samples->items[kept - 1], sample, rate))
            samples->items[kept++] = *sample;
    }
    samples->count = kept;
}

int64_t curve_noise_ns(struct curve *samples)
{
    struct curve steps = {0};
    VEC_SORT(samples, compare_times);
    for (const struct offset_sample *at = samples->items; at + 1 < samples->items + samples->count;
         at++)
        VEC_PUSH(&steps,
                 (struct offset_sample){.offset_ns = llabs(at[1].offset_ns - at->offset_ns)});
    VEC_SORT(&steps, compare_offsets);
    int64_t noise_ns = steps.count ? steps.items[steps.count / 2].offset_ns : 0;
    VEC_FREE(&steps);
    return noise_ns;
}

/* A run ends early before a silence, and takes in a rest that is too short to stand alone. */
static size_t run_length(const struct offset_sample *run, size_t left, int64_t run_ns)
{
    size_t length = 1;
    for (; length < left; length++) {
        bool is_full = length >= RUN_SAMPLES && run[length].raw_ns - run->raw_ns >= run_ns;
        bool rest_stands = left - length >= RUN_SAMPLES / 2 &&
                           run[left - 1].raw_ns - run[length].raw_ns >= run_ns / 2;
        if ((is_full && rest_stands) || run[length].raw_ns - run[length - 1].raw_ns > SILENCE_NS)
            break;
    }
    return length;
}

static int64_t between(int64_t a, int64_t b)
{
    return a + (b - a) / 2;
}

void curve_keep_quantiles(struct curve *samples, int64_t run_ns, double quantile)
{
    size_t kept = 0, length;
    VEC_SORT(samples, compare_times);
    for (size_t first = 0; first < samples->count; first += length) {
        struct offset_sample *run = samples->items + first;
        length = run_length(run, samples->count - first, run_ns);
        int64_t raw_ns = between(run[(length - 1) / 2].raw_ns, run[length / 2].raw_ns);
        qsort(run, length, sizeof *run, compare_offsets);
        int64_t offset_ns = run[(size_t)(quantile * (double)length)].offset_ns;
        samples->items[kept++] = (struct offset_sample){raw_ns, offset_ns};
    }
    samples->count = kept;
}

static double slope_between(const struct offset_sample *a, const struct offset_sample *b)
{
    return (double)(b->offset_ns - a->offset_ns) / (double)(b->raw_ns - a->raw_ns);
}

/* The slope near `end`, looking from there towards `other_end`. */
static double slope_near(const struct offset_sample *end, const struct offset_sample *other_end,
                         double drift)
{
    const struct offset_sample *far = end;
    while (far != other_end && llabs(far->raw_ns - end->raw_ns) < GOOD_BASELINE_NS)
        far += other_end > end ? 1 : -1;
    if (llabs(far->raw_ns - end->raw_ns) < LEAST_BASELINE_NS)
        return 0;
    return fmax(-drift, fmin(slope_between(end, far), drift));
}

void curve_draw(const struct curve *samples, double drift, const struct clock_map *map,
                int64_t *offset_ns)
{
    const struct offset_sample *at = samples->items, *last = at + samples->count - 1;
    double slope_before = slope_near(at, last, drift), slope_after = slope_near(last, at, drift);
    for (int64_t breakpoint = 0; breakpoint <= map->segments; breakpoint++) {
        int64_t raw_ns = breakpoint_ns(map, breakpoint);
        while (at < last && at[1].raw_ns <= raw_ns)
            at++;
        double slope = raw_ns < at->raw_ns ? slope_before
                       : at == last        ? slope_after
                                           : slope_between(at, at + 1);
        int64_t drawn_ns = at->offset_ns + (int64_t)(slope * (double)(raw_ns - at->raw_ns));
        offset_ns[breakpoint] = clock_limit(drawn_ns);
    }
}
