#include "record/filter/ranges.h"

#include "record/filter/totals.h"
#include "record/filter/window.h"

enum { MAX_DEPTH = 1 << 16, MAX_STARTED = 1 << 14, MAX_LOOKS = 64 };

struct filtered_range {
    struct log_range_start logged; /* with id 0 if it was pushed */
    int64_t start_ticks;
    struct filtered_thread *thread;
    bool is_kept, is_captured;
};

static struct list started;

static bool open_range(struct list *list, size_t most, struct filtered_thread *thread,
                       struct log_range_start logged)
{
    struct filtered_range *range = list->count < most ? list_add(list, sizeof *range) : NULL;
    int64_t ticks = thread->record.ticks;
    if (range)
        *range = (struct filtered_range){logged, ticks, thread, false,
                                         window_enter_range(logged.domain, logged.name, ticks)};
    else if (window_meets(ticks, ticks))
        totals_lose_event();
    return range != NULL;
}

/* Returns whether it is in the log. */
static bool keep_start(struct filtered_range *range, int64_t ticks)
{
    if (range->is_kept || totals_are_on() || !window_meets(range->start_ticks, ticks))
        return range->is_kept;
    const struct log_range_start *it = &range->logged;
    if (it->id)
        thread_keep(range->thread, LOG_RANGE_START, range->start_ticks, it);
    else
        thread_keep(range->thread, LOG_RANGE_PUSH, range->start_ticks,
                    &(struct log_range_push){it->source, it->domain, it->name});
    return range->is_kept = true;
}

/* An outer range began earlier, so it meets a window if an inner one does. */
static void keep_pushes(struct pushed_ranges *ranges, int64_t ticks)
{
    struct filtered_range *open = ranges->open.items;
    while (ranges->kept < ranges->open.count && keep_start(&open[ranges->kept], ticks))
        ranges->kept++;
}

/* Whether a pushed range lies in another of its name, which has its time. */
static bool is_recursive(const struct list *list, const struct filtered_range *range)
{
    const struct filtered_range *first = list->items, *outer = range;
    while (!range->logged.id && outer > first && range - outer < MAX_LOOKS) {
        outer--;
        if (outer->logged.name == range->logged.name &&
            outer->logged.source == range->logged.source)
            return true;
    }
    return false;
}

static void close_range(struct list *list, struct filtered_range *range, int64_t ticks)
{
    if (range->is_captured)
        window_leave_range(ticks);
    if (!range->is_kept && totals_are_on() && window_meets(range->start_ticks, ticks))
        totals_add((struct total_key){TOTAL_RANGE, range->logged.name, range->logged.source}, 1,
                   is_recursive(list, range) ? 0 : window_overlap(range->start_ticks, ticks), 0);
    struct filtered_range *last = (struct filtered_range *)list->items + --list->count;
    memmove(range, range + 1, (size_t)(last - range) * sizeof *range);
}

/* The latest one with this id, or for the id 0 with this source and domain. */
static struct filtered_range *find(const struct list *list, struct log_range_start wanted)
{
    struct filtered_range *ranges = list->items;
    for (size_t i = list->count; i--;) {
        const struct log_range_start *it = &ranges[i].logged;
        if (wanted.id ? it->id == wanted.id
                      : it->source == wanted.source && it->domain == wanted.domain)
            return &ranges[i];
    }
    return NULL;
}

static void push(struct filtered_thread *thread)
{
    const struct log_range_push *it = &thread->record.range_push;
    struct log_range_start logged = {0, it->source, it->domain, it->name};
    thread->ranges.too_deep += !open_range(&thread->ranges.open, MAX_DEPTH, thread, logged);
    keep_pushes(&thread->ranges, thread->record.ticks);
}

static void pop(struct filtered_thread *thread)
{
    struct pushed_ranges *ranges = &thread->ranges;
    const struct log_range_pop *it = &thread->record.range_pop;
    if (ranges->too_deep) {
        ranges->too_deep--;
        return;
    }
    keep_pushes(ranges, thread->record.ticks);
    struct filtered_range *range =
        find(&ranges->open, (struct log_range_start){0, it->source, it->domain});
    if (range ? range->is_kept : threads_may_keep_ending())
        thread_keep_record(thread);
    if (range) {
        ranges->kept -= range->is_kept;
        close_range(&ranges->open, range, thread->record.ticks);
    }
}

static void start(struct filtered_thread *thread)
{
    if (!open_range(&started, MAX_STARTED, thread, thread->record.range_start))
        return;
    thread->ranges.started++;
    keep_start((struct filtered_range *)started.items + started.count - 1, thread->record.ticks);
}

static void end(struct filtered_thread *thread)
{
    int64_t id = thread->record.range_end.id;
    struct filtered_range *range = id ? find(&started, (struct log_range_start){id}) : NULL;
    if (range ? keep_start(range, thread->record.ticks) : threads_may_keep_ending())
        thread_keep_record(thread);
    if (range) {
        range->thread->ranges.started--;
        close_range(&started, range, thread->record.ticks);
    }
}

void ranges_take(struct filtered_thread *thread)
{
    enum log_kind kind = thread->record.kind;
    if (kind == LOG_RANGE_PUSH)
        push(thread);
    else if (kind == LOG_RANGE_POP)
        pop(thread);
    else if (kind == LOG_RANGE_START)
        start(thread);
    else if (kind == LOG_RANGE_END)
        end(thread);
}

void ranges_catch_up(int64_t ticks)
{
    for (struct filtered_thread *thread = filtered_threads; thread; thread = thread->next)
        keep_pushes(&thread->ranges, ticks);
    for (size_t i = 0; i < started.count; i++)
        keep_start((struct filtered_range *)started.items + i, ticks);
}

static void close_all(struct list *list, int64_t ticks)
{
    while (list->count)
        close_range(list, (struct filtered_range *)list->items + list->count - 1, ticks);
}

void ranges_abandon(struct filtered_thread *thread, int64_t ticks)
{
    close_all(&thread->ranges.open, ticks);
    thread->ranges.kept = 0;
    thread->ranges.too_deep = 0;
}

void ranges_finish(int64_t ticks)
{
    for (struct filtered_thread *thread = filtered_threads; thread; thread = thread->next)
        ranges_abandon(thread, ticks);
    close_all(&started, ticks);
}
