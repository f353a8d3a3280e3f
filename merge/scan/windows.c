#include "merge/scan/windows.h"

#include "merge/scan/scan.h"

#define STILL_OPEN INT64_MAX

static bool is_open(const struct windows *windows)
{
    return windows->all.count && windows->all.items[windows->all.count - 1].end_ns == STILL_OPEN;
}

static void take_edge(struct windows *windows, bool opens, int64_t ns)
{
    windows->is_limited = true;
    windows->last_edge_ns = max64(ns, windows->last_edge_ns);
    if (opens && !is_open(windows))
        VEC_PUSH(&windows->all, (struct window){windows->last_edge_ns, STILL_OPEN});
    else if (!opens && is_open(windows))
        windows->all.items[windows->all.count - 1].end_ns = windows->last_edge_ns;
}

void windows_take(struct scan *scan, const struct log_record *record)
{
    struct windows *windows = &scan->windows;
    if (record->kind == LOG_SKIPPED) {
        VEC_PUSH(&windows->skipped, record->skipped);
        return;
    }
    int64_t ns = timebase_ns(&scan->timebase, record->ticks);
    if (record->kind == LOG_WINDOW) {
        take_edge(windows, record->window.is_open, ns);
        return;
    }
    int64_t since_ticks = record->summed.since_ticks;
    windows->is_summed = true;
    windows->summed =
        (struct window){since_ticks ? timebase_ns(&scan->timebase, since_ticks) : 0, ns};
}

static int compare_skipped(const void *left, const void *right)
{
    const struct log_skipped *a = left, *b = right;
    const int64_t keys[][2] = {{a->pause, b->pause}, {a->kind, b->kind}, {a->comm, b->comm},
                               {a->peer, b->peer},   {a->tag, b->tag},   {a->number, b->number}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

void windows_prepare(struct scan *scan)
{
    struct windows *windows = &scan->windows;
    struct log_skipped *skipped = windows->skipped.items;
    size_t kept = 0;
    VEC_SORT(&windows->skipped, compare_skipped);
    VEC_EACH (&windows->skipped, it) {
        if (kept && !compare_skipped(&skipped[kept - 1], it))
            skipped[kept - 1].count =
                (int64_t)((uint64_t)skipped[kept - 1].count + (uint64_t)it->count);
        else
            skipped[kept++] = *it;
    }
    windows->skipped.count = kept;
    /* Some counts may be among what is damaged. */
    if (windows->is_limited && (scan->gaps || scan->rank->source->file.damaged_bytes))
        scan->order_is_lost = true;
}

static void lose_tags(struct scan *scan, int64_t first, int64_t last)
{
    struct windows *windows = &scan->windows;
    if (!windows->end_of_lost_tags)
        notes_add(
            &scan->rank->notes, scan->rank->number,
            "not all messages between its windows could be counted (there were too many "
            "different tags, or a send was cancelled), so some later ones are left unmatched");
    if (!windows->end_of_lost_tags || first < windows->first_lost_tag)
        windows->first_lost_tag = max64(first, 0);
    windows->end_of_lost_tags = max64(windows->end_of_lost_tags, amount_of(last) + 1);
}

static bool has_pause_begun(const struct windows *windows, int64_t pause, int64_t ns)
{
    return pause <= 0 ||
           ((size_t)pause <= windows->all.count && ns > windows->all.items[pause - 1].end_ns);
}

void windows_reach(struct scan *scan, int64_t start_ns)
{
    struct windows *windows = &scan->windows;
    windows->is_past_detail = windows->is_summed && start_ns >= windows->summed.start_ns;
    for (; windows->next_skipped < windows->skipped.count; windows->next_skipped++) {
        const struct log_skipped *it = &windows->skipped.items[windows->next_skipped];
        if (!has_pause_begun(windows, it->pause, start_ns))
            return;
        if (it->kind == SKIPPED_TAGS)
            lose_tags(scan, it->tag, it->number);
        else if (it->kind == SKIPPED_ALL || it->count < 0)
            scan->order_is_lost = true;
        else if (it->count)
            operation_skip(scan, it);
    }
}

bool windows_end_in_detail(const struct windows *windows)
{
    return !windows->is_summed && (!windows->is_limited || is_open(windows));
}

static void add_row(struct scan *scan, struct window window, struct window within, bool is_detailed)
{
    int64_t start_ns = max64(window.start_ns, within.start_ns);
    int64_t end_ns = window.end_ns < within.end_ns ? window.end_ns : within.end_ns;
    if (start_ns < end_ns)
        TAPE_PUSH(&scan->tables[TABLE_WINDOWS], (struct window_row){start_ns, end_ns, is_detailed});
}

void windows_lose(struct windows *windows, int64_t start_ns, int64_t end_ns)
{
    if (start_ns < end_ns)
        VEC_PUSH(&windows->losses, (struct window){start_ns, end_ns});
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct window *)a)->start_ns, ((const struct window *)b)->start_ns);
}

/* `*next_loss` keeps the place from one window to the next. */
static void add_detailed_rows(struct scan *scan, struct window window, struct window detail,
                              size_t *next_loss)
{
    const struct windows *windows = &scan->windows;
    for (; *next_loss < windows->losses.count; ++*next_loss) {
        struct window loss = windows->losses.items[*next_loss];
        if (loss.start_ns >= window.end_ns)
            break;
        add_row(scan, (struct window){window.start_ns, loss.start_ns}, detail, true);
        window.start_ns = max64(window.start_ns, loss.end_ns);
        if (loss.end_ns >= window.end_ns)
            break;
    }
    add_row(scan, window, detail, true);
}

void windows_finish(struct scan *scan)
{
    struct windows *windows = &scan->windows;
    const struct rank_summary *summary = &scan->rank->summary;
    struct window detail = {summary->first_ns, summary->last_ns}, summed = {0};
    if (windows->is_summed) {
        summed = (struct window){max64(windows->summed.start_ns, detail.start_ns),
                                 summary->complete ? detail.end_ns : windows->summed.end_ns};
        /* The limit may be reached while the last events are written, after the last time. */
        if (summary->complete && summed.start_ns >= summed.end_ns)
            summed.start_ns = summed.end_ns - 1;
        detail.end_ns = summed.start_ns < detail.end_ns ? summed.start_ns : detail.end_ns;
    }
    bool is_partial = windows->is_limited || windows->is_summed || windows->losses.count;
    if (is_partial && !windows->is_limited)
        VEC_PUSH(&windows->all, (struct window){0, STILL_OPEN});
    size_t next_loss = 0;
    VEC_SORT(&windows->losses, compare_starts);
    VEC_EACH (&windows->all, window) {
        add_detailed_rows(scan, *window, detail, &next_loss);
        add_row(scan, *window, summed, false);
    }
    if (is_partial && !scan->tables[TABLE_WINDOWS].count)
        TAPE_PUSH(&scan->tables[TABLE_WINDOWS],
                  (struct window_row){summary->first_ns, summary->first_ns, !windows->is_summed});
    VEC_FREE(&windows->all);
    VEC_FREE(&windows->losses);
    VEC_FREE(&windows->skipped);
}
