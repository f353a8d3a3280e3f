#include "record/filter/ranges.h"

#include "record/filter/totals.h"
#include "record/filter/window.h"

enum { MAX_DEPTH = 1 << 16, MAX_STARTED = 1 << 14, MAX_LOOKS = 64 };

struct range {
    struct log_range_start fields; /* with id 0 if it was pushed */
    int64_t start_ticks;
    struct lane *lane;
    bool is_kept, is_captured;
};

static struct list started;

static bool open_range(struct list *list, size_t most, struct lane *lane,
                       struct log_range_start fields)
{
    struct range *range = list->count < most ? list_add(list, sizeof *range) : NULL;
    int64_t ticks = lane->record.ticks;
    if (range)
        *range = (struct range){fields, ticks, lane, false,
                                window_enter_range(fields.domain, fields.name, ticks)};
    else if (window_meets(ticks, ticks))
        totals_lose_event();
    return range != NULL;
}

/* Returns whether it is in the log. */
static bool keep_start(struct range *range, int64_t ticks)
{
    if (range->is_kept || totals_are_on() || !window_meets(range->start_ticks, ticks))
        return range->is_kept;
    if (range->fields.id)
        lane_keep(range->lane, LOG_RANGE_START, range->start_ticks, &range->fields);
    else
        lane_keep(range->lane, LOG_RANGE_PUSH, range->start_ticks, &range->fields.source);
    return range->is_kept = true;
}

/* An outer range began earlier, so it meets a window if an inner one does. */
static void keep_pushes(struct pushed_ranges *ranges, int64_t ticks)
{
    struct range *open = ranges->open.items;
    while (ranges->kept < ranges->open.count && keep_start(&open[ranges->kept], ticks))
        ranges->kept++;
}

/* Whether a pushed range lies in another of its name, which has its time. */
static bool is_recursive(const struct list *list, const struct range *range)
{
    const struct range *first = list->items, *outer = range;
    while (!range->fields.id && outer > first && range - outer < MAX_LOOKS) {
        outer--;
        if (outer->fields.name == range->fields.name &&
            outer->fields.source == range->fields.source)
            return true;
    }
    return false;
}

static void close_range(struct list *list, struct range *range, int64_t ticks)
{
    if (range->is_captured)
        window_leave_range(ticks);
    if (!range->is_kept && totals_are_on() && window_meets(range->start_ticks, ticks))
        totals_add((struct total_key){TOTAL_RANGE, range->fields.name, range->fields.source}, 1,
                   is_recursive(list, range) ? 0 : window_overlap(range->start_ticks, ticks), 0);
    struct range *last = (struct range *)list->items + --list->count;
    memmove(range, range + 1, (size_t)(last - range) * sizeof *range);
}

/* The latest one with this id, or for the id 0 with this source and domain. */
static struct range *find(const struct list *list, struct log_range_start wanted)
{
    struct range *ranges = list->items;
    for (size_t i = list->count; i--;) {
        const struct log_range_start *it = &ranges[i].fields;
        if (wanted.id ? it->id == wanted.id
                      : it->source == wanted.source && it->domain == wanted.domain)
            return &ranges[i];
    }
    return NULL;
}

static void push(struct lane *lane)
{
    const struct log_range_push *it = &lane->record.range_push;
    struct log_range_start fields = {0, it->source, it->domain, it->name};
    lane->ranges.too_deep += !open_range(&lane->ranges.open, MAX_DEPTH, lane, fields);
    keep_pushes(&lane->ranges, lane->record.ticks);
}

static void pop(struct lane *lane)
{
    struct pushed_ranges *ranges = &lane->ranges;
    const struct log_range_pop *it = &lane->record.range_pop;
    if (ranges->too_deep) {
        ranges->too_deep--;
        return;
    }
    keep_pushes(ranges, lane->record.ticks);
    struct range *range = find(&ranges->open, (struct log_range_start){0, it->source, it->domain});
    if (range ? range->is_kept : lanes_may_keep_ending())
        lane_keep_record(lane);
    if (range) {
        ranges->kept -= range->is_kept;
        close_range(&ranges->open, range, lane->record.ticks);
    }
}

static void start(struct lane *lane)
{
    if (!open_range(&started, MAX_STARTED, lane, lane->record.range_start))
        return;
    lane->ranges.started++;
    keep_start((struct range *)started.items + started.count - 1, lane->record.ticks);
}

static void end(struct lane *lane)
{
    int64_t id = lane->record.range_end.id;
    struct range *range = id ? find(&started, (struct log_range_start){id}) : NULL;
    if (range ? keep_start(range, lane->record.ticks) : lanes_may_keep_ending())
        lane_keep_record(lane);
    if (range) {
        range->lane->ranges.started--;
        close_range(&started, range, lane->record.ticks);
    }
}

void ranges_take(struct lane *lane)
{
    static void (*const takers[])(struct lane *) = {push, pop, start, end};
    takers[lane->record.kind - LOG_RANGE_PUSH](lane);
}

void ranges_catch_up(int64_t ticks)
{
    for (struct lane *lane = lanes; lane; lane = lane->next)
        keep_pushes(&lane->ranges, ticks);
    for (size_t i = 0; i < started.count; i++)
        keep_start((struct range *)started.items + i, ticks);
}

static void close_all(struct list *list, int64_t ticks)
{
    while (list->count)
        close_range(list, (struct range *)list->items + list->count - 1, ticks);
}

void ranges_abandon(struct lane *lane, int64_t ticks)
{
    close_all(&lane->ranges.open, ticks);
    lane->ranges.kept = 0;
    lane->ranges.too_deep = 0;
}

void ranges_finish(int64_t ticks)
{
    for (struct lane *lane = lanes; lane; lane = lane->next)
        ranges_abandon(lane, ticks);
    close_all(&started, ticks);
}
