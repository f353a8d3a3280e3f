/* Ranges that repeat: the time that each instance took, and those that took unusually long.
 * Instances are numbered on each rank from 0, as --range numbers them. */

#include "analysis/measure/summaries.h"
#include "analysis/model/load.h"

enum { LEAST_INSTANCES = 5, MOST_REPEATS = 4, MOST_OUTLIERS = 20, MOST_ITERATIONS = 2000 };

/* A range that repeats. An instance takes as long as on its slowest rank. */
struct repeat {
    const char *name;
    int64_t count, min_ns, median_ns, max_ns, outliers, excess_ns;
};

/* An instance; or in a long run the slowest of several consecutive ones. */
struct iteration {
    const char *name;
    int64_t index, ns;
    double times_median;
    struct timeline_place place;
};

struct iteration_list {
    struct iteration *items;
    size_t count, capacity;
};

struct repetitions {
    VEC(struct repeat) repeats;
    struct iteration_list iterations, outliers; /* of the first repeat; of all */
};

/* On the rank that took longest. */
struct instance {
    int64_t ns, row, rank; /* ns is -1 outside the window */
};

struct instances {
    struct instance *items;
    size_t count, capacity;
};

static void gather_rank(const struct run *run, int64_t rank, int64_t name,
                        struct instances *instances)
{
    size_t index = 0;
    int64_t seen = 0;
    for (int64_t row = run->ranks[rank].ranges.first; row < run->ranks[rank].ranges.end; row++) {
        if (run_get(run, COL_RANGES_NAME, row) != name)
            continue;
        if (index == instances->count)
            VEC_PUSH(instances, (struct instance){-1});
        struct period range = run_period(run, COL_RANGES_START, row);
        struct instance *instance = &instances->items[index++];
        int64_t ns = range.end_ns - range.start_ns;
        if (!run_skips_range(run, row, &seen) && ns > instance->ns &&
            2 * period_overlap(run->window, range.start_ns, range.end_ns) > ns)
            *instance = (struct instance){ns, row, rank};
    }
}

/* Fills in all but the outliers, and returns the time above which an instance is one. */
static int64_t describe(const struct instances *instances, struct repeat *repeat)
{
    int64_t *times = memory_zeroed(instances->count + 1, sizeof *times), count = 0;
    VEC_EACH (instances, instance)
        if (instance->ns >= 0)
            times[count++] = instance->ns;
    times_sort(times, count);
    *repeat = (struct repeat){repeat->name, count, times[0], times[count / 2],
                              times[max64(0, count - 1)]};
    for (int64_t i = 0; i < count; i++)
        times[i] = llabs(times[i] - repeat->median_ns);
    times_sort(times, count);
    int64_t limit_ns = times_outlier_limit_ns(repeat->median_ns, times[count / 2]);
    free(times);
    return limit_ns;
}

static struct iteration iteration_of(const struct results *results, const struct repeat *repeat,
                                     const struct instances *instances, size_t index)
{
    struct instance instance = instances->items[index];
    return (struct iteration){
        repeat->name, (int64_t)index, instance.ns,
        ratio_of((double)instance.ns, (double)repeat->median_ns),
        results_place(results, instance.rank,
                      run_period(results->run, COL_RANGES_START, instance.row))};
}

static int compare_iterations(const void *left, const void *right)
{
    const struct iteration *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->index, b->index);
}

static void list_outliers(struct results *results, struct repeat *repeat,
                          const struct instances *instances, int64_t limit_ns,
                          struct iteration_list *listed)
{
    struct iteration_list outliers = {0};
    for (size_t i = 0; i < instances->count; i++)
        if (instances->items[i].ns > limit_ns) {
            VEC_PUSH(&outliers, iteration_of(results, repeat, instances, i));
            repeat->excess_ns += instances->items[i].ns - repeat->median_ns;
        }
    repeat->outliers = (int64_t)outliers.count;
    VEC_SORT(&outliers, compare_iterations);
    for (size_t i = 0; i < outliers.count && i < MOST_OUTLIERS; i++)
        VEC_PUSH(listed, outliers.items[i]);
    VEC_FREE(&outliers);
}

static void list_iterations(struct results *results, const struct repeat *repeat,
                            const struct instances *instances, struct iteration_list *listed)
{
    int64_t together = (repeat->count + MOST_ITERATIONS - 1) / MOST_ITERATIONS, seen = 0;
    for (size_t i = 0; i < instances->count; i++) {
        if (instances->items[i].ns < 0)
            continue;
        if (seen++ % together == 0)
            VEC_PUSH(listed, (struct iteration){.ns = -1});
        struct iteration *last = &listed->items[listed->count - 1];
        if (instances->items[i].ns > last->ns)
            *last = iteration_of(results, repeat, instances, i);
    }
}

static void measure_range(struct results *results, const struct summary *range,
                          struct repetitions *found)
{
    struct instances instances = {0};
    for (int64_t rank = 0; rank < results->run->rank_count; rank++)
        if (results->run->ranks[rank].selected)
            gather_rank(results->run, rank, range->name_string, &instances);
    struct repeat repeat = {range->name};
    int64_t limit_ns = describe(&instances, &repeat);
    if (repeat.count >= LEAST_INSTANCES) {
        list_outliers(results, &repeat, &instances, limit_ns, &found->outliers);
        if (!found->repeats.count)
            list_iterations(results, &repeat, &instances, &found->iterations);
        VEC_PUSH(&found->repeats, repeat);
    }
    VEC_FREE(&instances);
}

static void measure_repetitions(struct results *results, void *found)
{
    int tried = 0;
    VEC_EACH (&RESULT(results, summaries)->ranges, range)
        if (range->count >= LEAST_INSTANCES * results->run->selected_count &&
            run_range_is_programs(
                results->run, range->name_string,
                timeline_word_of(results->run->timeline, WORDS_SOURCE, range->detail_string)) &&
            tried++ < MOST_REPEATS)
            measure_range(results, range, found);
}

static const struct field repeat_fields[] = {
    FIELD(repeat, "name", "name", TEXT, name),
    FIELD(repeat, "count", "count", COUNT, count),
    FIELD(repeat, "min_ns", "min", TIME, min_ns),
    FIELD(repeat, "median_ns", "median", TIME, median_ns),
    FIELD(repeat, "max_ns", "max", TIME, max_ns),
    FIELD(repeat, "outliers", "outliers", COUNT, outliers),
    FIELD(repeat, "excess_ns", "their excess", TIME, excess_ns),
    {0},
};

static const struct field iteration_fields[] = {
    FIELD(iteration, "name", "name", TEXT, name),
    FIELD(iteration, "index", "number", NUMBER, index),
    FIELD(iteration, "ns", "time", TIME, ns),
    FIELD(iteration, "times_median", "x median", REAL, times_median),
    PLACE_FIELDS(iteration),
    {0},
};

static const struct sheet sheets[] = {
    {"repeats", "Repeating ranges (one instance, on its slowest rank)", repeat_fields,
     SHEET_LIST(repetitions, repeats)},
    {"outliers", "Slow instances: look at one with --range NAME:NUMBER", iteration_fields,
     SHEET_LIST(repetitions, outliers), SHEET_BRIEF},
    {"iterations", "Iterations", iteration_fields, SHEET_LIST(repetitions, iterations),
     SHEET_UNLISTED},
    {0},
};

const struct measure repetitions_measure = {
    .compute = measure_repetitions,
    .size = sizeof(struct repetitions),
    .stages = RUN_EVENTS,
    .needs = {&summaries_measure},
    .sheets = sheets,
    .uses_own_cursors = true,
};
