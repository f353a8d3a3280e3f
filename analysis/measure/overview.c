#include "analysis/measure/overview.h"

#include <math.h>

#include "analysis/measure/clock_doubt.h"
#include "analysis/model/coverage.h"
#include "analysis/model/load.h"
#include "base/hash.h"

/* One row of /notes or /conditions. */
struct statement {
    int64_t name, text, rank;
};

static uint64_t condition_key(const char *name, int64_t rank)
{
    return hash_text(rank + 1, name);
}

const char *conditions_find(const struct results *results, const char *name, int64_t rank)
{
    const struct map *values = &RESULT(results, conditions)->values;
    const int64_t *value = map_find(values, condition_key(name, rank));
    if (!value)
        value = map_find(values, condition_key(name, -1));
    return timeline_string(results->run->timeline, value ? *value : 0);
}

static int compare_statements(const void *left, const void *right)
{
    const struct statement *a = left, *b = right;
    if (a->name != b->name)
        return COMPARE(a->name, b->name);
    return a->text != b->text ? COMPARE(a->text, b->text) : COMPARE(a->rank, b->rank);
}

/* Says once what many ranks say alike. */
static void group_statements(struct results *results, struct statement *statements, int64_t count,
                             struct remarks *remarks)
{
    struct timeline *timeline = results->run->timeline;
    struct rank_list ranks = {0};
    qsort(statements, count, sizeof *statements, compare_statements);
    for (const struct statement *at = statements; at < statements + count; at++) {
        if (at->rank >= 0 && (!ranks.count || ranks.items[ranks.count - 1] != at->rank))
            VEC_PUSH(&ranks, (int)at->rank);
        if (at + 1 < statements + count && at[1].name == at->name && at[1].text == at->text)
            continue;
        VEC_PUSH(remarks, (struct remark){timeline_string(timeline, at->name),
                                          timeline_string(timeline, at->text),
                                          results_rank_list(results, ranks.items, ranks.count)});
        ranks.count = 0;
    }
    VEC_FREE(&ranks);
}

static void read_conditions(struct results *results, void *result)
{
    struct conditions *conditions = result;
    struct timeline *timeline = results->run->timeline;
    int64_t count = timeline_rows(timeline, TABLE_CONDITIONS);
    struct statement *statements = memory_zeroed(count + 1, sizeof *statements);
    for (int64_t row = 0; row < count; row++) {
        struct statement *at = &statements[row];
        *at = (struct statement){timeline_value(timeline, COL_CONDITIONS_NAME, row),
                                 timeline_value(timeline, COL_CONDITIONS_VALUE, row),
                                 timeline_value(timeline, COL_CONDITIONS_RANK, row)};
        map_at(&conditions->values, condition_key(timeline_string(timeline, at->name), at->rank),
               at->text);
    }
    group_statements(results, statements, count, &conditions->list);
    free(statements);
}

static void read_notes(struct results *results, void *result)
{
    struct run_notes *notes = result;
    struct timeline *timeline = results->run->timeline;
    int64_t count = timeline_rows(timeline, TABLE_NOTES);
    struct statement *statements = memory_zeroed(count + 1, sizeof *statements);
    for (int64_t row = 0; row < count; row++)
        statements[row] = (struct statement){0, timeline_value(timeline, COL_NOTES_TEXT, row),
                                             timeline_value(timeline, COL_NOTES_RANK, row)};
    group_statements(results, statements, count, &notes->list);
    free(statements);
}

static void count_ranks(const struct run *run, struct overview *overview)
{
    struct map hosts = {0};
    for (int64_t rank = 0; rank < run->rank_count; rank++) {
        if (!run->ranks[rank].recorded)
            continue;
        overview->recorded_ranks++;
        map_at(&hosts, timeline_value(run->timeline, COL_RANKS_HOST, rank), 0);
        int64_t error_ns = timeline_value(run->timeline, COL_RANKS_CLOCK_ERROR, rank);
        bool known = error_ns >= 0 && overview->clock_error_ns >= 0;
        overview->clock_error_ns = known ? max64(overview->clock_error_ns, error_ns) : -1;
    }
    overview->nodes = (int64_t)hosts.count;
    map_free(&hosts);
}

static int64_t mean_covered_ns(const struct run *run, struct period period)
{
    int64_t ns = 0;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].selected)
            ns += max64(0, coverage_within(run, rank, period));
    return ns / run->selected_count;
}

static void measure_coverage(const struct run *run, struct overview *overview)
{
    static const struct period always = {-2 * TIMELINE_MAX_NS, 2 * TIMELINE_MAX_NS};
    const struct coverage *coverage = &run->coverage;
    overview->windows = coverage->is_partial ? (int64_t)coverage->common.count : 1;
    if (coverage->is_partial) {
        overview->covered_ns = mean_covered_ns(run, always);
        overview->covered_inside_ns = mean_covered_ns(run, coverage->whole);
    }
    overview->totals_ns = coverage->uses_totals ? overview->covered_ns : 0;
    overview->run_ns = coverage->uses_totals ? overview->covered_inside_ns : overview->time_ns;
}

static void measure_overview(struct results *results, void *result)
{
    static const char *const windows[] = {"mpi", "unfinished", "gpu", "logs"};
    const struct run *run = results->run;
    struct overview *overview = result;
    *overview = (struct overview){.command = timeline_command(run->timeline),
                                  .window = windows[run->window_kind],
                                  .ranks = run->rank_count,
                                  .selected_ranks = run->selected_count,
                                  .start_ns = run->recorded_window.start_ns,
                                  .end_ns = run->recorded_window.end_ns,
                                  .time_ns = run->window.end_ns - run->window.start_ns};
    count_ranks(run, overview);
    overview->clock_doubt_ns = clock_doubt_ns(run);
    measure_coverage(run, overview);
}

/* Shifting a host changes none of its durations. It moves only the ends of each window, and with
 * them T and each rank's share, by no more than the shift: 7 ms in a run of 1 s is 0.007. */
double overview_ratio(const struct overview *overview, double part_ns, double whole_ns)
{
    const double most_change = 0.05;
    double shift_ns = (double)overview->clock_doubt_ns * (double)overview->windows;
    return shift_ns > most_change * whole_ns ? NAN : ratio_of(part_ns, whole_ns);
}

static void release_conditions(void *result)
{
    struct conditions *conditions = result;
    map_free(&conditions->values);
}

static const struct sheet note_sheets[] = {
    {"notes", "Notes", remark_fields, SHEET_LIST(run_notes, list), SHEET_UNLISTED},
    {0},
};

static const struct sheet condition_sheets[] = {
    {"conditions", "Conditions", remark_fields, SHEET_LIST(conditions, list), SHEET_UNLISTED},
    {0},
};

const struct measure overview_measure = {
    .compute = measure_overview,
    .size = sizeof(struct overview),
    .stages = RUN_EVENTS,
};

const struct measure run_notes_measure = {
    .compute = read_notes,
    .size = sizeof(struct run_notes),
    .sheets = note_sheets,
};

const struct measure conditions_measure = {
    .compute = read_conditions,
    .size = sizeof(struct conditions),
    .sheets = condition_sheets,
    .release = release_conditions,
};
