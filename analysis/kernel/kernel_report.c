/* Reads the launches and the measurements from the timeline. */
#include <string.h>

#include "analysis/input/kernel_name.h"
#include "analysis/kernel/parts.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/nccl.h"
#include "base/ranks.h"

/* One kernel on one rank. */
struct tally {
    int64_t name, launches, total_ns;
    int64_t longest_row, longest_ns;
};

struct builder {
    struct timeline *timeline;
    struct kernel_report *report;
    bool *is_chosen;   /* by rank */
    struct map groups; /* a launch group's place, by its name and shape */
};

static bool *choose_ranks(struct timeline *timeline, const char *list)
{
    int64_t ranks = timeline_rows(timeline, TABLE_RANKS);
    bool *is_chosen = memory_zeroed((size_t)ranks, sizeof *is_chosen);
    struct map firsts = {0};
    for (int rank = 0; rank < ranks; rank++) {
        uint64_t host = (uint64_t)timeline_value(timeline, COL_RANKS_HOST, rank);
        is_chosen[rank] = ranks_contain(list, rank, *map_at(&firsts, host, rank) == rank);
    }
    map_free(&firsts);
    return is_chosen;
}

static int64_t sum_of_times(int64_t a_ns, int64_t b_ns)
{
    return a_ns + b_ns < TIMELINE_MAX_NS ? a_ns + b_ns : TIMELINE_MAX_NS;
}

static uint64_t group_key(int64_t name, const struct launch_facts *facts)
{
    const int64_t parts[] = {name,
                             facts->grid[0],
                             facts->grid[1],
                             facts->grid[2],
                             facts->block[0],
                             facts->block[1],
                             facts->block[2],
                             facts->registers,
                             facts->shared_bytes,
                             facts->sm_count,
                             facts->blocks_per_sm};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_mix(key, (uint64_t)parts[i]);
    return key;
}

static void add_to_group(struct builder *builder, int rank, const struct tally *tally)
{
    struct kernel_report *report = builder->report;
    struct launch_facts facts = occupancy_of_launch(builder->timeline, tally->longest_row);
    size_t place = (size_t)*map_at(&builder->groups, group_key(tally->name, &facts),
                                   (int64_t)report->launches.count);
    if (place == report->launches.count)
        VEC_PUSH(&report->launches,
                 (struct launch_group){timeline_string(builder->timeline, tally->name),
                                       .facts = facts, .advice = advice_for(&facts, NULL)});
    struct launch_group *group = &report->launches.items[place];
    VEC_PUSH(&group->ranks, rank);
    group->launches += tally->launches;
    group->total_ns = sum_of_times(group->total_ns, tally->total_ns);
}

static void count_launch(struct tally *tally, int64_t row, int64_t duration_ns)
{
    tally->launches++;
    tally->total_ns = sum_of_times(tally->total_ns, duration_ns);
    if (duration_ns > tally->longest_ns) {
        tally->longest_row = row;
        tally->longest_ns = duration_ns;
    }
}

static int by_longest_row(const void *a, const void *b)
{
    return COMPARE(((const struct tally *)a)->longest_row, ((const struct tally *)b)->longest_row);
}

static void read_launches(struct builder *builder, int rank)
{
    struct timeline *timeline = builder->timeline;
    struct rows rows = timeline_rank_rows(timeline, TABLE_KERNELS, rank);
    VEC(struct tally) tallies = {0};
    struct map places = {0};
    for (int64_t row = rows.first; row < rows.end; row++) {
        int64_t name = kernel_shown_name(timeline, row);
        size_t place = (size_t)*map_at(&places, (uint64_t)name, (int64_t)tallies.count);
        if (place >= tallies.count)
            VEC_PUSH(&tallies, (struct tally){name, .longest_row = row});
        count_launch(&tallies.items[place], row,
                     timeline_value(timeline, COL_KERNELS_DURATION, row));
    }
    VEC_SORT(&tallies, by_longest_row); /* so that each chunk of shapes is decoded once */
    VEC_EACH (&tallies,
              tally) /* NCCL's launches are small on purpose, and not the user's to change */
        if (!nccl_is_kernel(timeline_text(timeline, COL_KERNELS_NAME, tally->longest_row)))
            add_to_group(builder, rank, tally);
    VEC_FREE(&tallies);
    map_free(&places);
}

static struct measured_kernel read_measurement(struct timeline *timeline, int64_t row)
{
    int64_t launch = timeline_value(timeline, COL_MEASUREMENTS_KERNEL, row);
    int64_t device = timeline_value(timeline, COL_KERNELS_DEVICE, launch);
    struct measured_kernel kernel = {
        .row = row,
        .rank = (int)timeline_value(timeline, COL_MEASUREMENTS_RANK, row),
        .name = timeline_string(timeline, kernel_shown_name(timeline, launch)),
        .device = timeline_text(timeline, COL_DEVICES_NAME, device),
        .mode = timeline_text(timeline, COL_MEASUREMENTS_MODE, row),
        .reason = timeline_text(timeline, COL_MEASUREMENTS_REASON, row),
        .caveats = timeline_text(timeline, COL_MEASUREMENTS_CAVEATS, row),
        .passes = timeline_value(timeline, COL_MEASUREMENTS_PASSES, row),
        .passes_needed = timeline_value(timeline, COL_MEASUREMENTS_PASSES_NEEDED, row),
        .duration_ns = timeline_value(timeline, COL_KERNELS_DURATION, launch),
        .complete = timeline_value(timeline, COL_MEASUREMENTS_COMPLETE, row) == 1,
        .facts = launch < 0 ? (struct launch_facts){.limiter = ""}
                            : occupancy_of_launch(timeline, launch),
    };
    sections_begin(&kernel);
    return kernel;
}

static void read_measurements(struct builder *builder)
{
    struct timeline *timeline = builder->timeline;
    struct kernel_report *report = builder->report;
    struct map places = {0};
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_MEASUREMENTS); row++) {
        int64_t rank = timeline_value(timeline, COL_MEASUREMENTS_RANK, row);
        if (rank < 0 || !builder->is_chosen[rank])
            continue;
        map_at(&places, (uint64_t)row, (int64_t)report->measured.count);
        VEC_PUSH(&report->measured, read_measurement(timeline, row));
    }
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_METRICS); row++) {
        const int64_t *place =
            map_find(&places, (uint64_t)timeline_value(timeline, COL_METRICS_MEASUREMENT, row));
        if (place)
            sections_add_metric(&report->measured.items[*place],
                                timeline_text(timeline, COL_METRICS_NAME, row),
                                timeline_text(timeline, COL_METRICS_UNIT, row),
                                timeline_real(timeline, COL_METRICS_VALUE, row));
    }
    map_free(&places);
    VEC_EACH (&report->measured, kernel) {
        sections_finish(kernel);
        kernel->advice = advice_for(&kernel->facts, kernel);
    }
}

static int most_time_first(const void *a, const void *b)
{
    const struct launch_group *first = a, *second = b;
    int order = COMPARE(second->total_ns, first->total_ns);
    order = order ? order : strcmp(first->name, second->name);
    return order ? order : COMPARE(first->ranks.items[0], second->ranks.items[0]);
}

static int by_name_then_slowest(const void *a, const void *b)
{
    const struct measured_kernel *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    order = order ? order : COMPARE(second->duration_ns, first->duration_ns);
    return order ? order : COMPARE(first->row, second->row);
}

struct kernel_report *kernel_report_build(struct timeline *timeline, const char *ranks)
{
    struct kernel_report *report = memory_zeroed(1, sizeof *report);
    struct builder builder = {timeline, report, choose_ranks(timeline, ranks)};
    for (int rank = 0; rank < timeline_rows(timeline, TABLE_RANKS); rank++)
        if (builder.is_chosen[rank])
            read_launches(&builder, rank);
    read_measurements(&builder);
    VEC_SORT(&report->launches, most_time_first);
    VEC_SORT(&report->measured, by_name_then_slowest);
    comparisons_build(report);
    free(builder.is_chosen);
    map_free(&builder.groups);
    return report;
}

void kernel_report_free(struct kernel_report *report)
{
    VEC_EACH (&report->launches, group) {
        VEC_FREE(&group->ranks);
        advice_free(&group->advice);
    }
    VEC_EACH (&report->measured, kernel) {
        for (size_t i = 0; i < SECTION_COUNT; i++)
            VEC_FREE(&kernel->sections[i].figures);
        advice_free(&kernel->advice);
    }
    VEC_EACH (&report->comparisons, comparison) {
        VEC_EACH (&comparison->differences, difference)
            free(difference->values);
        VEC_FREE(&comparison->differences);
        VEC_FREE(&comparison->members);
    }
    VEC_FREE(&report->launches);
    VEC_FREE(&report->measured);
    VEC_FREE(&report->comparisons);
    free(report);
}
