/* The handler for a log that holds only part of its run. It fills in the scan's coverage, and makes
 * the rows of /windows and /totals. */
#include "merge/scan/handler.h"

struct windows_state {
    int64_t last_edge_ns;
    struct map total_rows;
};

/* Totals */

/* NCCL's kernels go by their collective where the function tells it, as in /kernels. */
static int64_t name_of(const struct scan *scan, const struct log_total *total)
{
    int64_t name = scan_string(scan, total->name);
    int64_t label = catalog_nccl_label(&scan->job->catalog, name);
    return total->kind == TOTAL_KERNEL && label ? label : name;
}

/* A kind of 0 if the record makes no sense. */
static struct total_row row_of(const struct scan *scan, const struct log_total *total)
{
    if (total->kind <= TOTAL_NONE || total->kind >= TOTAL_KIND_COUNT)
        return (struct total_row){0};
    int64_t kind = scan_word(scan, WORDS_TOTAL, (int)total->kind);
    if (total->kind != TOTAL_MPI)
        return (struct total_row){kind, name_of(scan, total), scan_string(scan, total->detail)};
    const struct point *point = definitions_point(scan->definitions, total->name);
    return point ? (struct total_row){kind, point->name, point->site} : (struct total_row){0};
}

static void take_total(struct scan *scan, struct windows_state *windows,
                       const struct log_total *total)
{
    struct tape *totals = &scan->tables[TABLE_TOTALS];
    struct total_row empty = row_of(scan, total);
    if (!empty.kind)
        return;
    uint64_t key = hash_mix(hash_mix(0, (uint64_t)empty.kind), (uint64_t)empty.name);
    key = hash_mix(key, (uint64_t)empty.detail);
    int64_t place = *map_at(&windows->total_rows, key, totals->count);
    if (place == totals->count)
        TAPE_PUSH(totals, empty);
    struct total_row *row = tape_edit(totals, place);
    row->calls = amount_add(row->calls, amount_of(total->count));
    row->bytes = amount_add(row->bytes, amount_of(total->bytes));
    row->duration_ns = amount_add(row->duration_ns, amount_of(total->duration_ns));
}

/* Windows */

static void take_edge(struct log_coverage *coverage, bool opens, int64_t ns)
{
    coverage->is_limited = true;
    if (opens && !coverage_is_open(coverage))
        VEC_PUSH(&coverage->windows, (struct time_span){ns, STILL_OPEN});
    else if (!opens && coverage_is_open(coverage))
        coverage->windows.items[coverage->windows.count - 1].end_ns = ns;
}

static void take_summed(struct scan *scan, int64_t since_ticks, int64_t until_ticks)
{
    scan->coverage.is_summed = true;
    scan->coverage.summed.start_ns = since_ticks ? timebase_ns(&scan->timebase, since_ticks) : 0;
    scan->coverage.summed.end_ns = timebase_ns(&scan->timebase, until_ticks);
}

static void take(struct scan *scan, void *state, struct scan_stream *stream,
                 const struct log_record *record)
{
    struct windows_state *windows = state;
    if (stream->index != 0) /* the coverage must be settled before the threads are read */
        return;
    if (record->kind == LOG_TOTAL) {
        take_total(scan, windows, &record->total);
    } else if (record->kind == LOG_SKIPPED) {
        VEC_PUSH(&scan->coverage.skipped, record->skipped);
    } else if (record->kind == LOG_LOST) {
        struct time_span span = {
            timebase_ns(&scan->timebase, record->ticks) - 1,
            timebase_end_ns(&scan->timebase, record->ticks, record->lost.duration) + 1};
        VEC_PUSH(&scan->coverage.lost, (struct lost_count){span, record->lost});
    } else if (record->kind == LOG_SUMMED) {
        take_summed(scan, record->summed.since_ticks, record->ticks);
    } else if (record->kind == LOG_WINDOW) {
        windows->last_edge_ns =
            max64(windows->last_edge_ns, timebase_ns(&scan->timebase, record->ticks));
        take_edge(&scan->coverage, record->window.is_open, windows->last_edge_ns);
    }
}

static void add_row(struct scan *scan, struct time_span window, struct time_span within,
                    bool is_detailed)
{
    int64_t start_ns = max64(window.start_ns, within.start_ns);
    int64_t end_ns = min64(window.end_ns, within.end_ns);
    if (start_ns < end_ns)
        TAPE_PUSH(&scan->tables[TABLE_WINDOWS], (struct window_row){start_ns, end_ns, is_detailed});
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct time_span *)a)->start_ns,
                   ((const struct time_span *)b)->start_ns);
}

/* `*next_loss` keeps the place from one window to the next. */
static void add_detailed_rows(struct scan *scan, struct time_span window, struct time_span detail,
                              size_t *next_loss)
{
    const struct log_coverage *coverage = &scan->coverage;
    for (; *next_loss < coverage->losses.count; ++*next_loss) {
        struct time_span loss = coverage->losses.items[*next_loss];
        if (loss.start_ns >= window.end_ns)
            break;
        add_row(scan, (struct time_span){window.start_ns, loss.start_ns}, detail, true);
        window.start_ns = max64(window.start_ns, loss.end_ns);
        if (loss.end_ns >= window.end_ns)
            break;
    }
    add_row(scan, window, detail, true);
}

static void add_rows(struct scan *scan)
{
    struct log_coverage *coverage = &scan->coverage;
    const struct rank_summary *summary = &scan->rank->summary;
    struct time_span detail = {summary->first_ns, summary->last_ns}, summed = {0};
    if (coverage->is_summed) {
        summed = (struct time_span){max64(coverage->summed.start_ns, detail.start_ns),
                                    summary->complete ? detail.end_ns : coverage->summed.end_ns};
        /* The limit may be reached while the last events are written, after the last time. */
        if (summary->complete && summed.start_ns >= summed.end_ns)
            summed.start_ns = summed.end_ns - 1;
        detail.end_ns = min64(summed.start_ns, detail.end_ns);
    }
    bool is_partial = coverage->is_limited || coverage->is_summed || coverage->losses.count;
    if (is_partial && !coverage->is_limited)
        VEC_PUSH(&coverage->windows, (struct time_span){0, STILL_OPEN});
    size_t next_loss = 0;
    VEC_SORT(&coverage->losses, compare_starts);
    VEC_EACH (&coverage->windows, window) {
        add_detailed_rows(scan, *window, detail, &next_loss);
        add_row(scan, *window, summed, false);
    }
    if (is_partial && !scan->tables[TABLE_WINDOWS].count)
        TAPE_PUSH(&scan->tables[TABLE_WINDOWS],
                  (struct window_row){summary->first_ns, summary->first_ns, !coverage->is_summed});
}

static void end(struct scan *scan, void *state)
{
    struct windows_state *windows = state;
    add_rows(scan);
    map_free(&windows->total_rows);
    VEC_FREE(&scan->coverage.windows);
    VEC_FREE(&scan->coverage.losses);
    VEC_FREE(&scan->coverage.skipped);
    VEC_FREE(&scan->coverage.lost);
}

const struct handler windows_handler = {CLASS_WINDOW, sizeof(struct windows_state), .take = take,
                                        .end = end};
