/* The handler for ranges: pairs their starts and ends into the rows of /ranges. */
#include <inttypes.h>

#include "merge/scan/handler.h"

enum { MAX_DEPTH = 1 << 16 };

struct range_stack {
    VEC(int64_t) rows;
    int64_t unrecorded; /* pushes on top of those, past the limit */
};

/* One thread's pushed ranges, by source and domain. */
struct range_stacks {
    VEC(struct range_stack) stacks;
    struct map places;
    int64_t last_ns; /* of its last range record */
};

/* A LOG_RANGE_START or LOG_RANGE_END, until it meets the other. */
struct range_half {
    int64_t id, is_end;
    struct range_row range;
};

struct ranges_state {
    struct range_stacks *by_stream;
    struct tape halves;
    int64_t too_deep;
};

static void begin(struct scan *scan, void *state)
{
    struct ranges_state *ranges = state;
    ranges->by_stream =
        memory_zeroed(scan->rank->source->file.streams.count, sizeof *ranges->by_stream);
    ranges->halves = TAPE_OF(struct range_half);
}

static struct range_stack *stack_of(struct range_stacks *stacks, int64_t source, int64_t domain)
{
    int64_t count = (int64_t)stacks->stacks.count;
    int64_t place = *map_at(&stacks->places, pack_halves(source, domain), count);
    if (place == count)
        VEC_PUSH(&stacks->stacks, (struct range_stack){0});
    return &stacks->stacks.items[place];
}

static struct range_row range_of(struct scan *scan, int64_t thread, int64_t source, int64_t domain,
                                 int64_t name, int64_t start_ns)
{
    return (struct range_row){thread,
                              scan_string(scan, source),
                              scan_string(scan, domain),
                              scan_string(scan, name),
                              start_ns,
                              start_ns};
}

static void push(struct scan *scan, struct ranges_state *ranges, struct range_stacks *stacks,
                 struct range_row range)
{
    struct range_stack *stack = stack_of(stacks, range.source, range.domain);
    if (stack->rows.count < MAX_DEPTH) {
        VEC_PUSH(&stack->rows, TAPE_PUSH(&scan->tables[TABLE_RANGES], range));
    } else {
        stack->unrecorded++;
        ranges->too_deep++;
    }
}

static void pop(struct scan *scan, struct range_stack *stack, int64_t end_ns)
{
    if (stack->unrecorded) {
        stack->unrecorded--;
    } else if (stack->rows.count) {
        struct range_row *range =
            tape_edit(&scan->tables[TABLE_RANGES], stack->rows.items[--stack->rows.count]);
        range->end_ns = max64(range->start_ns, end_ns);
    }
}

static void add_whole(struct scan *scan, struct range_row range, int64_t ticks, int64_t duration)
{
    range.end_ns = max64(timebase_end_ns(&scan->timebase, ticks, duration), range.start_ns);
    scan_cover(scan, range.start_ns, range.end_ns);
    TAPE_PUSH(&scan->tables[TABLE_RANGES], range);
}

static void take_own(struct scan *scan, struct ranges_state *ranges, struct scan_stream *stream,
                     const struct log_record *record)
{
    struct range_stacks *stacks = &ranges->by_stream[stream->index];
    int64_t thread = scan_stream_thread(stream);
    int64_t time_ns = timebase_ns(&scan->timebase, record->ticks);
    if (record->kind == LOG_RANGE_PUSH) {
        const struct log_range_push *it = &record->range_push;
        push(scan, ranges, stacks,
             range_of(scan, thread, it->source, it->domain, it->name, time_ns));
    } else if (record->kind == LOG_RANGE_POP) {
        const struct log_range_pop *it = &record->range_pop;
        pop(scan, stack_of(stacks, scan_string(scan, it->source), scan_string(scan, it->domain)),
            time_ns);
    } else if (record->kind == LOG_RANGE) {
        const struct log_range *it = &record->range;
        add_whole(scan, range_of(scan, thread, it->source, it->domain, it->name, time_ns),
                  record->ticks, it->duration);
    } else if (record->kind == LOG_RANGE_START || record->kind == LOG_RANGE_END) {
        const struct log_range_start *it = &record->range_start;
        struct range_half half = {it->id, record->kind == LOG_RANGE_END, .range.end_ns = time_ns};
        if (!half.is_end)
            half.range = range_of(scan, thread, it->source, it->domain, it->name, time_ns);
        TAPE_PUSH(&ranges->halves, half);
    }
    stacks->last_ns = max64(stacks->last_ns, time_ns);
    scan_cover(scan, time_ns, time_ns);
}

static void take_for_other(struct scan *scan, const struct log_record *record)
{
    const struct log_thread_range *it = &record->thread_range;
    add_whole(scan,
              range_of(scan, scan_thread_number(scan, it->tid), it->source, 0, it->name,
                       timebase_ns(&scan->timebase, record->ticks)),
              record->ticks, it->duration);
}

static void take(struct scan *scan, void *state, struct scan_stream *stream,
                 const struct log_record *record)
{
    if (record->kind == LOG_THREAD_RANGE)
        take_for_other(scan, record);
    else
        take_own(scan, state, stream, record);
}

/* Ends the pushed ranges, whose pops will not be seen. */
static void pop_all(struct scan *scan, struct range_stacks *stacks, int64_t end_ns)
{
    VEC_EACH (&stacks->stacks, stack)
        for (stack->unrecorded = 0; stack->rows.count;)
            pop(scan, stack, end_ns);
}

static void take_gap(struct scan *scan, void *state, struct scan_stream *stream)
{
    struct range_stacks *stacks = &((struct ranges_state *)state)->by_stream[stream->index];
    pop_all(scan, stacks, stacks->last_ns);
}

static void free_stacks(struct range_stacks *stacks)
{
    VEC_EACH (&stacks->stacks, stack)
        VEC_FREE(&stack->rows);
    VEC_FREE(&stacks->stacks);
    map_free(&stacks->places);
}

static int compare_halves(const void *a, const void *b)
{
    const struct range_half *first = a, *second = b;
    return first->id != second->id ? COMPARE(first->id, second->id)
                                   : COMPARE(first->is_end, second->is_end);
}

static int compare_outer_first(const void *a, const void *b)
{
    const struct range_row *first = a, *second = b;
    return first->start_ns != second->start_ns ? COMPARE(first->start_ns, second->start_ns)
                                               : COMPARE(second->end_ns, first->end_ns);
}

static void join_halves(struct scan *scan, struct ranges_state *ranges)
{
    tape_sort(&ranges->halves, compare_halves);
    struct tape_reader halves = {.tape = &ranges->halves};
    for (int64_t i = 0; i < ranges->halves.count; i++) {
        struct range_half start = *(const struct range_half *)tape_read(&halves, i);
        const struct range_half *next = tape_read(&halves, i + 1);
        if (start.is_end)
            continue;
        bool has_end = next && next->is_end && next->id == start.id;
        start.range.end_ns =
            max64(start.range.start_ns, has_end ? next->range.end_ns : scan->rank->summary.last_ns);
        TAPE_PUSH(&scan->tables[TABLE_RANGES], start.range);
    }
    tape_reader_free(&halves);
    tape_clear(&ranges->halves);
}

static void end(struct scan *scan, void *state)
{
    struct ranges_state *ranges = state;
    struct rank *rank = scan->rank;
    for (size_t i = 0; i < rank->source->file.streams.count; i++) {
        pop_all(scan, &ranges->by_stream[i], rank->summary.last_ns);
        free_stacks(&ranges->by_stream[i]);
    }
    free(ranges->by_stream);
    join_halves(scan, ranges);
    tape_sort(&scan->tables[TABLE_RANGES], compare_outer_first);
    if (ranges->too_deep)
        notes_add(&rank->notes, rank->number,
                  "left out the ranges (%" PRId64 ") that were nested too "
                  "deeply; does each push have its pop?",
                  ranges->too_deep);
    rank->summary.dropped = amount_add(rank->summary.dropped, ranges->too_deep);
}

const struct handler ranges_handler = {
    CLASS_RANGE, sizeof(struct ranges_state), begin, take, take_gap, end};
