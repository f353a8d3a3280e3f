#include "analysis/measure/sums.h"

#include "analysis/measure/tally.h"

static enum column column_meaning(enum table table, enum column_meaning meaning)
{
    enum column column = schema_columns_of(table).first;
    while (schema_columns[column].meaning != meaning)
        column++;
    return column;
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
    enum column ranks = column_meaning(table, MEANS_OWN_RANK);
    enum column times = column_meaning(table, MEANS_TIME);
    struct rank_tally all = {0}, own = {0};
    for (int64_t row = 0, count = timeline_rows(timeline, table); row < count; row++) {
        int64_t rank = timeline_value(timeline, ranks, row);
        int64_t time_ns = timeline_value(timeline, times, row);
        if (rank >= 0 && run->ranks[rank].selected &&
            (!run->narrowed || period_holds(run->recorded_window, time_ns, time_ns))) {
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
