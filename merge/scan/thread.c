#include "merge/scan/thread.h"

#include "engine/progress.h"
#include "merge/scan/gpu.h"
#include "merge/scan/nccl.h"

/* How many runs of polls may overlap. The recorder keeps far fewer open. */
enum { MAX_POLL_RUNS = 256 };

void thread_open(struct thread *thread, struct scan *scan, const struct log_stream *stream)
{
    const int64_t *tid = map_find(&scan->definitions->tids, stream->id);
    *thread =
        (struct thread){.scan = scan, .tid = tid ? *tid : -(int64_t)stream->id, .number = NONE};
    reader_start(&thread->cursor, &scan->rank->source->file, stream);
}

void thread_close(struct thread *thread)
{
    reader_stop(&thread->cursor);
    VEC_FREE(&thread->polls);
    VEC_FREE(&thread->call.handles);
    VEC_FREE(&thread->call.dones);
    VEC_FREE(&thread->claims);
    ranges_free_stacks(&thread->ranges);
}

static void take_other(struct thread *thread)
{
    const struct log_record *record = &thread->record;
    if (log_shapes[record->kind].traits & IS_TIMED)
        thread->other_ticks = record->ticks;
    if (record->kind >= LOG_RANGE_PUSH && record->kind <= LOG_RANGE)
        ranges_take(thread->scan, &thread->ranges, thread_number(thread), record);
    else if (record->kind == LOG_THREAD_RANGE)
        ranges_take_for_other(thread->scan, record);
    else if (record->kind == LOG_NCCL_CALL)
        nccl_take(thread->scan, thread_number(thread), record);
    else
        gpu_take(thread->scan, record);
}

/* The next step that concerns MPI. */
static enum log_step next_step(struct thread *thread)
{
    if (thread->reads_again) {
        thread->reads_again = false;
        return thread->step;
    }
    while ((thread->step = reader_next(&thread->cursor, &thread->record)) == STEP_RECORD &&
           (thread->record.kind < LOG_ENTER || thread->record.kind > LOG_POLLS))
        take_other(thread);
    if (thread->step == STEP_GAP)
        ranges_abandon(thread->scan, &thread->ranges, NONE);
    return thread->step;
}

int64_t thread_last_ns(const struct thread *thread)
{
    return max64(thread->call.end_ns, timebase_ns(&thread->scan->timebase, thread->other_ticks));
}

static void note_gap(struct thread *thread)
{
    if (thread->has_gap)
        return;
    thread->has_gap = true;
    thread->gap_ns = thread_last_ns(thread);
}

/* False if the point is not defined. Nothing is then known of the call, which makes it a gap. */
static bool begin_call(struct thread *thread, struct log_enter_on on, int64_t ticks)
{
    struct scan *scan = thread->scan;
    struct call *call = &thread->call;
    const struct point *point = definitions_point(scan->definitions, on.point);
    if (!point) {
        note_gap(thread);
        return false;
    }
    const struct group *group = on.comm ? definitions_group(scan->definitions, on.comm) : NULL;
    int64_t earliest_ns = call->outcome == OUTCOME_POLLS ? call->start_ns : call->end_ns;
    call->point = point;
    call->group = group && group->row != NONE ? group : NULL;
    call->peer = on.peer;
    call->tag = on.tag;
    call->start_ns = call->end_ns = max64(timebase_ns(&scan->timebase, ticks), earliest_ns);
    call->calls = 1;
    call->between_ns = 0;
    call->bytes = NONE;
    call->has_status = call->has_device_buffer = false;
    call->source = (struct log_source){PEER_NONE, TAG_NONE};
    call->handles.count = call->dones.count = 0;
    return true;
}

static bool end_call(struct thread *thread, enum outcome outcome, int64_t bytes)
{
    struct call *call = &thread->call;
    call->outcome = outcome;
    call->bytes = amount_of(bytes);
    call->end_ns =
        max64(timebase_ns(&thread->scan->timebase, thread->record.ticks), call->start_ns);
    return true;
}

/* Returns whether the record ends the call. */
static bool take_detail(struct thread *thread)
{
    const struct log_record *record = &thread->record;
    struct call *call = &thread->call;
    switch (record->kind) {
    case LOG_SOURCE:
        call->source = record->source;
        return false;
    case LOG_REQUEST:
    case LOG_MESSAGE:
        VEC_PUSH(&call->handles, record->request.handle);
        return false;
    case LOG_RECEIVED:
        call->status = record->received;
        call->has_status = true;
        return false;
    case LOG_DONE:
        VEC_PUSH(&call->dones, record->done);
        return false;
    case LOG_DEVICE_BUFFER:
        call->has_device_buffer = true;
        return false;
    case LOG_EXIT:
        return end_call(thread, OUTCOME_RETURNED, NONE);
    case LOG_EXIT_BYTES:
        return end_call(thread, OUTCOME_RETURNED, record->exit_bytes.bytes);
    case LOG_EXIT_REQUEST:
        call->handle = record->exit_request.handle;
        return end_call(thread, OUTCOME_REQUEST, record->exit_request.bytes);
    case LOG_EXIT_FAILED: /* a truncated receive fails, and yet takes its message */
        return end_call(thread, call->has_status ? OUTCOME_RETURNED : OUTCOME_FAILED, NONE);
    default: /* the next call: an error handler left this one by a jump */
        thread->reads_again = true;
        call->outcome = OUTCOME_FAILED;
        return true;
    }
}

static bool read_call(struct thread *thread)
{
    struct log_enter_on on = {thread->record.enter.point, 0, PEER_NONE, TAG_NONE};
    if (!begin_call(thread, thread->record.kind == LOG_ENTER ? on : thread->record.enter_on,
                    thread->record.ticks))
        return false;
    while (next_step(thread) == STEP_RECORD)
        if (take_detail(thread))
            return true;
    thread->reads_again = true;
    thread->call.outcome =
        thread->step == STEP_GAP || thread->scan->end_is_lost ? OUTCOME_LOST : OUTCOME_STUCK;
    return true;
}

static int compare_last_first(const void *a, const void *b)
{
    const struct log_polls *first = a, *second = b;
    return first->start_ticks != second->start_ticks
               ? COMPARE(second->start_ticks, first->start_ticks)
               : COMPARE(second->point, first->point);
}

static void gather_polls(struct thread *thread)
{
    do {
        const struct log_polls *run = &thread->record.polls;
        size_t place = 0;
        while (place < thread->polls.count && compare_last_first(&thread->polls.items[place], run))
            place++;
        if (place == thread->polls.count)
            VEC_PUSH(&thread->polls, *run);
        thread->polls.items[place] = *run;
    } while (next_step(thread) == STEP_RECORD && thread->record.kind == LOG_POLLS &&
             thread->polls.count < MAX_POLL_RUNS);
    thread->reads_again = true;
    VEC_SORT(&thread->polls, compare_last_first);
}

static bool tell_polls(struct thread *thread)
{
    const struct log_polls *run = &thread->polls.items[--thread->polls.count];
    struct timebase *timebase = &thread->scan->timebase;
    struct call *call = &thread->call;
    if (!begin_call(thread, (struct log_enter_on){run->point, run->comm, run->peer, run->tag},
                    run->start_ticks))
        return false;
    call->outcome = OUTCOME_POLLS;
    call->calls = max64(amount_of(run->calls), 1);
    call->end_ns =
        max64(timebase_end_ns(timebase, run->start_ticks, run->duration), call->start_ns);
    int64_t busy_until_ns = timebase_end_ns(timebase, run->start_ticks, run->inside);
    call->between_ns = max64(call->end_ns - max64(busy_until_ns, call->start_ns), 0);
    return true;
}

static bool find_call(struct thread *thread)
{
    for (;;) {
        while (thread->polls.count)
            if (tell_polls(thread))
                return true;
        enum log_step step = next_step(thread);
        enum log_kind kind = thread->record.kind;
        if (step == STEP_END)
            return false;
        if (step == STEP_GAP) {
            thread->scan->gaps++;
            note_gap(thread);
        } else if (kind == LOG_POLLS) {
            gather_polls(thread);
        } else if ((kind == LOG_ENTER || kind == LOG_ENTER_ON) && read_call(thread)) {
            return true;
        }
    }
}

void thread_advance(struct thread *thread)
{
    thread->is_inside = false;
    thread->has_call = find_call(thread);
    while (thread->blocks_reported < thread->cursor.next_block)
        progress_add(thread->cursor.stream->blocks.items[thread->blocks_reported++].length);
    if (thread->has_call)
        return;
    reader_stop(&thread->cursor);
    if (!thread->call.point && thread->other_ticks)
        thread->has_gap = false; /* it seems to be no thread that calls MPI */
    else if (thread->cursor.log->damaged_bytes)
        note_gap(thread); /* no later block can show that the last ones are missing */
}
