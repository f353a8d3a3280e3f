#include "analysis/measure/sums.h"

#include "analysis/measure/tally.h"

/* COLUMN_COUNT if it has none. */
static enum column find_time_column(enum table table)
{
    struct column_span span = schema_columns_of(table);
    for (enum column column = span.first; column < span.first + span.count; column++)
        if (schema_columns[column].meaning == MEANS_TIME)
            return column;
    return COLUMN_COUNT;
}

/* A row of a table without times belongs to every part of the run. */
static bool is_in_chosen_time(const struct run *run, enum column times, int64_t row)
{
    if (!run->narrowed || times == COLUMN_COUNT)
        return true;
    int64_t time_ns = timeline_value(run->timeline, times, row);
    return period_holds(run->recorded_window, time_ns, time_ns);
}

static int compare_rows(const void *left, const void *right)
{
    const struct sum_row *a = left, *b = right;
    return a->sum != b->sum ? COMPARE(b->sum, a->sum) : strcmp(a->name, b->name);
}

void sums_measure(struct results *results, enum column name, enum column value, struct sums *sums)
{
    const struct run *run = results->run;
    struct timeline *timeline = run->timeline;
    enum table table = schema_columns[name].table;
    enum column ranks = schema_columns_of(table).first, times = find_time_column(table);
    struct rank_tally all = {0}, own = {0};
    for (int64_t row = 0, count = timeline_rows(timeline, table); row < count; row++) {
        int64_t rank = timeline_value(timeline, ranks, row);
        if (rank >= 0 && run->ranks[rank].selected && is_in_chosen_time(run, times, row)) {
            struct total *total = tally_at(&own, timeline_value(timeline, name, row));
            total->count++;
            total->ns += max64(0, timeline_value(timeline, value, row));
        }
        if (row + 1 == count || timeline_value(timeline, ranks, row + 1) != rank)
            tally_add_rank(&all, &own, rank);
    }
    VEC_EACH (&all.totals, total)
        VEC_PUSH(&sums->rows, (struct sum_row){timeline_string(timeline, total->key), total->count,
                                               total->ns, total->max_ns, total->max_rank});
    VEC_SORT(&sums->rows, compare_rows);
    tally_free(&all);
}
