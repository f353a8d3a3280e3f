#include "analysis/diff/diff.h"

#include <math.h>

#include "analysis/measure/totals.h"
#include "analysis/text/format.h"

/* Conditions that differ between any two runs, and say nothing about them. */
static const char *const incidental[] = {"launch", "host", "clock_id"};

static const struct {
    const char *name;
    size_t offset;
} efficiencies[] = {
    {"parallel", offsetof(struct results, efficiency.parallel)},
    {"load_balance", offsetof(struct results, efficiency.load_balance)},
    {"communication", offsetof(struct results, efficiency.communication)},
    {"serialisation", offsetof(struct results, efficiency.serialisation)},
    {"transfer", offsetof(struct results, efficiency.transfer)},
    {"gpu_device", offsetof(struct results, gpu_efficiency.device)},
    {"gpu_balance", offsetof(struct results, gpu_efficiency.balance)},
    {"gpu_data_movement", offsetof(struct results, gpu_efficiency.data_movement)},
    {"gpu_orchestration", offsetof(struct results, gpu_efficiency.orchestration)},
};

static double relative_change(int64_t before, int64_t after)
{
    return before > 0 ? (double)(after - before) / (double)before : NAN;
}

static struct change change_of(const char *name, const struct summary *before,
                               const struct summary *after)
{
    int64_t before_ns = before->spread.mean_ns, after_ns = after->spread.mean_ns;
    return (struct change){name,
                           before_ns,
                           after_ns,
                           after_ns - before_ns,
                           relative_change(before_ns, after_ns),
                           before->count,
                           after->count};
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(llabs(b->change_ns), llabs(a->change_ns));
    return order ? order : strcmp(a->name, b->name);
}

static struct changes changes_of(const struct summaries *before, const struct summaries *after,
                                 bool by_lines)
{
    static const struct summary absent;
    struct changes changes = {0};
    int64_t *partners = pairing_find(before, after, by_lines);
    bool *paired = memory_zeroed(before->count + 1, sizeof *paired);
    for (size_t i = 0; i < after->count; i++) {
        VEC_PUSH(&changes, change_of(after->items[i].name,
                                     partners[i] < 0 ? &absent : &before->items[partners[i]],
                                     &after->items[i]));
        if (partners[i] >= 0)
            paired[partners[i]] = true;
    }
    for (size_t i = 0; i < before->count; i++)
        if (!paired[i])
            VEC_PUSH(&changes, change_of(before->items[i].name, &before->items[i], &absent));
    VEC_SORT(&changes, compare_changes);
    free(partners);
    free(paired);
    return changes;
}

/* Copies of one kind differ by their host memory, which the name must then show. */
static struct changes copy_changes(const struct results *before, struct results *after)
{
    struct summaries named[2] = {{0}};
    for (int side = 0; side < 2; side++)
        VEC_EACH (side ? &after->copies : &before->copies, copy) {
            VEC_PUSH(&named[side], *copy);
            named[side].items[named[side].count - 1].name =
                results_format(after, "%s%s%s", copy->name, *copy->detail ? " " : "", copy->detail);
        }
    struct changes changes = changes_of(&named[0], &named[1], false);
    VEC_FREE(&named[0]);
    VEC_FREE(&named[1]);
    return changes;
}

static void compare_efficiencies(const struct results *before, const struct results *after,
                                 struct diff *diff)
{
    for (size_t i = 0; i < COUNT_OF(efficiencies); i++) {
        double old = *(const double *)((const char *)before + efficiencies[i].offset);
        double new = *(const double *)((const char *)after + efficiencies[i].offset);
        if (!isnan(old) || !isnan(new))
            VEC_PUSH(&diff->efficiency,
                     (struct efficiency_change){efficiencies[i].name, old, new, new - old});
    }
}

/* The uses are sorted by peak, so this is also the one that a kind's row stands for. */
static const struct memory_use *first_use(const struct results *results, const char *kind)
{
    VEC_EACH (&results->memory, use)
        if (!strcmp(use->kind, kind))
            return use;
    return NULL;
}

static void add_memory_change(struct diff *diff, const struct memory_use *old,
                              const struct memory_use *new)
{
    int64_t old_bytes = old ? old->peak_bytes : 0, new_bytes = new ? new->peak_bytes : 0;
    VEC_PUSH(&diff->memory,
             (struct memory_change){old ? old->kind : new->kind, old_bytes, new_bytes,
                                    relative_change(old_bytes, new_bytes)});
}

/* A run without any was not asked to record them, and is no run that needed no memory. */
static void compare_memory(const struct results *before, const struct results *after,
                           struct diff *diff)
{
    if (!before->memory.count || !after->memory.count)
        return;
    VEC_EACH (&before->memory, use)
        if (use == first_use(before, use->kind))
            add_memory_change(diff, use, first_use(after, use->kind));
    VEC_EACH (&after->memory, use)
        if (use == first_use(after, use->kind) && !first_use(before, use->kind))
            add_memory_change(diff, NULL, use);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The distinct values that a condition has on any rank, in order. */
static const char *values_of(const struct results *results, const char *name,
                             struct results *keeper)
{
    enum { MOST_VALUES = 8 };
    VEC(const char *) values = {0};
    VEC_EACH (&results->conditions, condition)
        if (!strcmp(condition->name, name))
            VEC_PUSH(&values, condition->text);
    VEC_SORT(&values, compare_texts);
    const char *text = "";
    for (size_t i = 0; i < values.count && i < MOST_VALUES; i++)
        text = results_format(keeper, "%s%s%s", text, i ? " | " : "", values.items[i]);
    if (values.count > MOST_VALUES)
        text = results_format(keeper, "%s | and %zu more", text, values.count - MOST_VALUES);
    VEC_FREE(&values);
    return text;
}

static void add_if_changed(struct diff *diff, struct condition_change condition)
{
    if (strcmp(condition.before, condition.after) != 0)
        VEC_PUSH(&diff->conditions, condition);
}

static void compare_conditions(const struct results *before, struct results *after,
                               struct diff *diff)
{
    VEC(const char *) names = {0};
    for (int side = 0; side < 2; side++)
        VEC_EACH (side ? &after->conditions : &before->conditions, condition)
            VEC_PUSH(&names, condition->name);
    VEC_SORT(&names, compare_texts);
    VEC_EACH (&names, name) {
        bool skipped = name > names.items && !strcmp(name[0], name[-1]);
        for (size_t i = 0; i < COUNT_OF(incidental); i++)
            skipped |= !strcmp(*name, incidental[i]);
        if (!skipped)
            add_if_changed(diff, (struct condition_change){*name, values_of(before, *name, after),
                                                           values_of(after, *name, after)});
    }
    VEC_FREE(&names);
}

static const char *describe_hardware(const struct results *results, struct results *keeper)
{
    const struct overview *overview = &results->overview;
    const char *nodes = results_format(keeper, "%lld node%s", (long long)overview->nodes,
                                       format_plural(overview->nodes));
    /* Not from the results' own GPUs: with only totals they have none. */
    struct timeline *timeline = results->run->timeline;
    long long gpus = timeline_rows(timeline, TABLE_DEVICES);
    return gpus ? results_format(keeper, "%s, %lld x %s", nodes, gpus,
                                 timeline_text(timeline, COL_DEVICES_NAME, 0))
                : nodes;
}

struct diff diff_compute(const struct results *before, struct results *after)
{
    const struct overview *a = &before->overview, *b = &after->overview;
    int64_t a_ns = totals_run_ns(before), b_ns = totals_run_ns(after);
    double scaling = (double)a_ns * (double)a->ranks / ((double)b_ns * (double)b->ranks);
    struct diff diff = {{timeline_name(before->run->timeline), timeline_name(after->run->timeline),
                         a->ranks, b->ranks, a_ns, b_ns, b_ns - a_ns, relative_change(a_ns, b_ns),
                         a->ranks == b->ranks ? NAN : scaling, a->partial, b->partial},
                        .time = changes_of(&before->time, &after->time, false),
                        .waits = changes_of(&before->wait_kinds, &after->wait_kinds, false),
                        .calls = changes_of(&before->calls, &after->calls, false),
                        .cuda_calls = changes_of(&before->cuda_calls, &after->cuda_calls, false),
                        .kernels = changes_of(&before->kernels, &after->kernels, true),
                        .copies = copy_changes(before, after),
                        .ranges = changes_of(&before->ranges, &after->ranges, false)};
    /* With totals these cover only a part of the run, and not the same part of the other. */
    if (a->totals_ns || b->totals_ns)
        diff.time.count = diff.waits.count = 0;
    else
        compare_efficiencies(before, after, &diff);
    compare_memory(before, after, &diff);
    add_if_changed(&diff, (struct condition_change){"hardware", describe_hardware(before, after),
                                                    describe_hardware(after, after)});
    compare_conditions(before, after, &diff);
    return diff;
}

void diff_free(struct diff *diff)
{
    struct changes *lists[] = {&diff->time,    &diff->waits,  &diff->calls, &diff->cuda_calls,
                               &diff->kernels, &diff->copies, &diff->ranges};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_FREE(lists[i]);
    VEC_FREE(&diff->efficiency);
    VEC_FREE(&diff->memory);
    VEC_FREE(&diff->conditions);
}
