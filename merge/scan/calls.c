#include "merge/scan/calls.h"

#include "engine/progress.h"

/* How many runs of polls may overlap. The recorder keeps far fewer open. */
enum { MAX_POLL_RUNS = 256 };

void calls_open(struct call_reader *reader, struct scan *scan, size_t stream_index)
{
    *reader = (struct call_reader){0};
    scan_stream_open(&reader->stream, scan, stream_index);
}

void calls_close(struct call_reader *reader)
{
    scan_stream_close(&reader->stream);
    VEC_FREE(&reader->polls);
    VEC_FREE(&reader->call.handles);
    VEC_FREE(&reader->call.dones);
    VEC_FREE(&reader->call.epochs);
}

ALWAYS_INLINE enum log_step next_step(struct call_reader *reader)
{
    if (!reader->reads_again)
        reader->step = scan_stream_next_mpi(&reader->stream);
    reader->reads_again = false;
    return reader->step;
}

int64_t calls_last_ns(const struct call_reader *reader)
{
    return max64(reader->call.end_ns,
                 timebase_ns(&reader->stream.scan->timebase, reader->stream.handed_ticks));
}

static void note_gap(struct call_reader *reader)
{
    if (reader->has_gap)
        return;
    reader->has_gap = true;
    reader->gap_ns = calls_last_ns(reader);
}

/* False if the point is not defined. Nothing is then known of the call, which makes it a gap. */
ALWAYS_INLINE bool begin_call(struct call_reader *reader, struct log_enter_on on, int64_t ticks)
{
    struct scan *scan = reader->stream.scan;
    struct scanned_call *call = &reader->call;
    const struct point *point = definitions_point(scan->definitions, on.point);
    if (!point) {
        note_gap(reader);
        return false;
    }
    const struct group *group =
        on.comm != NO_COMM ? definitions_group(scan->definitions, on.comm) : NULL;
    int64_t earliest_ns = call->is_polls ? call->start_ns : call->end_ns;
    call->point = point;
    call->group = group && group->row != NONE ? group : NULL;
    logged_call_begin(&call->logged, point->role, point->flags, on);
    call->start_ns = call->end_ns = max64(timebase_ns(&scan->timebase, ticks), earliest_ns);
    call->calls = 1;
    call->between_ns = call->idle_ns = 0;
    call->is_polls = call->is_stuck = false;
    call->handles.count = call->dones.count = call->epochs.count = 0;
    return true;
}

/* Returns whether the record ends the call. */
static bool take_detail(struct call_reader *reader)
{
    const struct log_record *record = &reader->stream.record;
    struct scanned_call *call = &reader->call;
    if (record->kind == LOG_REQUEST || record->kind == LOG_MESSAGE) {
        VEC_PUSH(&call->handles, record->request.handle);
    } else if (record->kind == LOG_DONE) {
        VEC_PUSH(&call->dones, record->done);
    } else if (record->kind == LOG_EPOCH) {
        VEC_PUSH(&call->epochs, record->epoch);
    } else if (!logged_call_take(&call->logged, record)) {
        reader->reads_again = true; /* the next call: an error handler left this one by a jump */
        call->logged.outcome = OUTCOME_FAILED;
    } else if (call->logged.outcome != OUTCOME_UNKNOWN) {
        call->end_ns =
            max64(timebase_ns(&reader->stream.scan->timebase, record->ticks), call->start_ns);
    }
    return call->logged.outcome != OUTCOME_UNKNOWN;
}

static bool read_call(struct call_reader *reader)
{
    if (!begin_call(reader, logged_call_arguments(&reader->stream.record),
                    reader->stream.record.ticks))
        return false;
    while (next_step(reader) == STEP_RECORD)
        if (take_detail(reader))
            return true;
    reader->reads_again = true;
    reader->call.is_stuck = reader->step == STEP_END && !reader->stream.scan->end_is_lost;
    return true;
}

static int compare_last_first(const void *a, const void *b)
{
    const struct log_polls *first = a, *second = b;
    return first->start_ticks != second->start_ticks
               ? COMPARE(second->start_ticks, first->start_ticks)
               : COMPARE(second->point, first->point);
}

static void gather_polls(struct call_reader *reader)
{
    do {
        const struct log_polls *run = &reader->stream.record.polls;
        size_t place = 0;
        while (place < reader->polls.count && compare_last_first(&reader->polls.items[place], run))
            place++;
        if (place == reader->polls.count)
            VEC_PUSH(&reader->polls, *run);
        reader->polls.items[place] = *run;
    } while (next_step(reader) == STEP_RECORD && reader->stream.record.kind == LOG_POLLS &&
             reader->polls.count < MAX_POLL_RUNS);
    reader->reads_again = true;
    VEC_SORT(&reader->polls, compare_last_first);
}

static bool tell_polls(struct call_reader *reader)
{
    const struct log_polls *run = &reader->polls.items[--reader->polls.count];
    struct timebase *timebase = &reader->stream.scan->timebase;
    struct scanned_call *call = &reader->call;
    /* Another record, such as a range's, may have cut one loop of polls in two. */
    int64_t lead = call->is_polls && !reader->has_gap ? max64(amount_of(run->lead), 0) : 0;
    int64_t earlier_end_ns = call->end_ns;
    if (!begin_call(reader, (struct log_enter_on){run->point, run->comm, run->peer, run->tag},
                    run->start_ticks))
        return false;
    call->is_polls = true;
    call->calls = max64(amount_of(run->calls), 1);
    call->end_ns =
        max64(timebase_end_ns(timebase, run->start_ticks, run->duration), call->start_ns);
    int64_t busy_until_ns = timebase_end_ns(timebase, run->start_ticks, run->inside);
    call->between_ns = max64(call->end_ns - max64(busy_until_ns, call->start_ns), 0);
    int64_t idle_ns = timebase_end_ns(timebase, run->start_ticks, run->idle) -
                      timebase_ns(timebase, run->start_ticks);
    call->idle_ns = run->has_idle ? clamp64(idle_ns, 0, call->between_ns) : NONE;
    if (lead) {
        int64_t lead_ns = timebase_end_ns(timebase, run->start_ticks, lead) -
                          timebase_ns(timebase, run->start_ticks);
        lead_ns = clamp64(lead_ns, 0, call->start_ns - earlier_end_ns);
        call->start_ns -= lead_ns;
        call->between_ns += lead_ns;
        call->idle_ns += lead_ns;
    }
    return true;
}

static bool find_call(struct call_reader *reader)
{
    for (;;) {
        while (reader->polls.count)
            if (tell_polls(reader))
                return true;
        enum log_step step = next_step(reader);
        enum log_kind kind = reader->stream.record.kind;
        if (step == STEP_END)
            return false;
        if (step == STEP_GAP) {
            reader->stream.scan->gaps++;
            note_gap(reader);
        } else if (kind == LOG_POLLS) {
            gather_polls(reader);
        } else if ((kind == LOG_ENTER || kind == LOG_ENTER_ON) && read_call(reader)) {
            return true;
        }
    }
}

void calls_advance(struct call_reader *reader)
{
    reader->has_call = find_call(reader);
    while (reader->blocks_reported < reader->stream.cursor.next_block)
        progress_add(reader->stream.cursor.stream->blocks.items[reader->blocks_reported++].length);
    if (reader->has_call)
        return;
    reader_stop(&reader->stream.cursor);
    if (!reader->call.point && reader->stream.handed_ticks)
        reader->has_gap = false; /* it seems to be no thread that calls MPI */
    else if (reader->stream.cursor.log->damaged_bytes)
        note_gap(reader); /* no later block can show that the last ones are missing */
}
