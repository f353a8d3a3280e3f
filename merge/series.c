#include "merge/series.h"

#include "merge/rows.h"

struct all_series {
    struct collective_series *items;
    size_t count, capacity;
};

static int compare_series(const void *left, const void *right)
{
    const struct collective_series *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->begin, b->begin);
}

static int compare_with_holder(const void *part, const void *whole)
{
    const struct collective_series *a = part, *b = whole;
    return a->key == b->key && a->begin >= b->begin ? a->begin > b->count : compare_series(a, b);
}

/* Leaves, in order, the stretches of turns that any member took part in. */
static void unite(struct all_series *all)
{
    size_t kept = 0;
    VEC_SORT(all, compare_series);
    VEC_EACH (all, series) {
        if (!kept || compare_with_holder(series, &all->items[kept - 1]))
            all->items[kept++] = *series;
        else if (series->count > all->items[kept - 1].count)
            all->items[kept - 1].count = series->count;
    }
    all->count = kept;
}

static struct all_series share_series(const struct job *job)
{
    struct all_series all = {0};
    struct parcel parcel = {0};
    VEC_EACH (&job->own, rank)
        VEC_EACH (&(*rank)->series, series)
            VEC_PUSH(&all, *series);
    unite(&all);
    VEC_EACH (&all, series)
        parcel_put(&parcel, series, sizeof *series);
    team_share(&parcel);
    for (struct collective_series series; parcel_has_more(&parcel); VEC_PUSH(&all, series))
        parcel_take(&parcel, &series, sizeof series);
    parcel_free(&parcel);
    unite(&all);
    return all;
}

/* After gaps
 *
 * All members make as many collectives of a series. Say that one without gaps made 100, and that
 * another has 30 before its gap and 50 after: those 50 are the turns from 50 on. If no member knows
 * the total, any large one gives the same numbers to their last collectives. */

#define ANY_TOTAL (INT64_C(1) << 62)

/* By key, the most turns of the parts that began after so many gaps. */
static void add_totals(struct map *totals, const struct rank *rank, int64_t gaps)
{
    VEC_EACH (&rank->series, series) {
        int64_t *total = map_at(totals, (uint64_t)series->key, 0);
        *total = series->gaps == gaps ? max64(*total, series->count) : *total;
    }
}

static struct map share_totals(const struct job *job)
{
    struct map totals = {0};
    struct parcel parcel = {0};
    VEC_EACH (&job->own, rank)
        if ((*rank)->reaches_end && !(*rank)->gaps)
            add_totals(&totals, *rank, 0);
    for (size_t i = 0; i < totals.capacity; i++) {
        if (!totals.slots[i].used)
            continue;
        parcel_put_number(&parcel, (int64_t)totals.slots[i].key);
        parcel_put_number(&parcel, totals.slots[i].value);
    }
    team_share(&parcel);
    while (parcel_has_more(&parcel)) {
        int64_t *total = map_at(&totals, (uint64_t)parcel_take_number(&parcel), 0);
        *total = max64(*total, parcel_take_number(&parcel));
    }
    parcel_free(&parcel);
    return totals;
}

static bool is_unplaced(const struct collective_series *series)
{
    return series->first == NONE;
}

/* `field` is the place of the series in the table's rows. */
static void unnumber_rows(struct rank *rank, enum table table, size_t field)
{
    struct tape *tape = &rank->tables[table];
    for (int64_t row = 0; row < tape->count; row++) {
        int64_t series = ((const int64_t *)tape_get(tape, row))[field];
        if (series != NONE && is_unplaced(&rank->series.items[series]))
            ((int64_t *)tape_edit(tape, row))[field] = NONE;
    }
    tape_park(tape);
}

/* Moves the parts after the last gap to their true turns, and leaves in `first` how far. */
static void place_from_end(struct rank *rank, const struct map *totals)
{
    struct map own = {0};
    add_totals(&own, rank, rank->gaps);
    VEC_EACH (&rank->series, series) {
        if (!series->gaps)
            continue;
        const int64_t *total = map_find(totals, (uint64_t)series->key);
        int64_t lost = (total ? *total : ANY_TOTAL) - *map_at(&own, (uint64_t)series->key, 0);
        bool is_placed = rank->reaches_end && series->gaps == rank->gaps && lost >= 0;
        series->first = is_placed ? lost : NONE;
        series->begin = is_placed ? series->begin + lost : 0;
        series->count = is_placed ? series->count + lost : 0;
    }
    map_free(&own);
    unnumber_rows(rank, TABLE_MPI, FIELD_AT(struct call_row, series));
    unnumber_rows(rank, TABLE_COMPLETIONS, FIELD_AT(struct completion_row, series));
    unnumber_rows(rank, TABLE_PENDING, FIELD_AT(struct pending_row, series));
}

static void place_after_gaps(struct job *job)
{
    bool has_gaps = false;
    VEC_EACH (&job->own, rank)
        has_gaps |= (*rank)->gaps > 0;
    if (!team_any(has_gaps))
        return;
    struct map totals = share_totals(job);
    VEC_EACH (&job->own, rank)
        if ((*rank)->gaps)
            place_from_end(*rank, &totals);
    map_free(&totals);
}

void series_number(struct job *job)
{
    place_after_gaps(job);
    struct all_series all = share_series(job);
    int64_t next = 0;
    VEC_EACH (&all, series) {
        series->first = next - series->begin;
        next += series->count - series->begin;
    }
    VEC_EACH (&job->own, rank) {
        VEC_EACH (&(*rank)->series, series) {
            const struct collective_series *holder =
                all.count
                    ? bsearch(series, all.items, all.count, sizeof *series, compare_with_holder)
                    : NULL;
            series->first += holder ? holder->first : 0;
        }
    }
    VEC_FREE(&all);
}
