#include "merge/scan/scan.h"

#include <errno.h>
#include <inttypes.h>

#include "engine/heap.h"
#include "merge/output/columns.h"
#include "merge/route.h"
#include "merge/scan/calls.h"
#include "merge/scan/gpu.h"
#include "merge/scan/nccl.h"
#include "merge/scan/pending.h"
#include "merge/scan/totals.h"
#include "merge/scan/tracks.h"

/* Every thread's events reach the log four times a second, and the GPU's soon after. */
#define FLUSH_GRACE_NS INT64_C(1000000000)

/* Stream 0 */

static void take_ping(struct scan *scan, const struct log_ping *ping)
{
    struct job *job = scan->job;
    int64_t peer =
        intern_find(&job->clocks, catalog_text(&job->catalog, scan_string(scan, ping->peer_clock)));
    if (peer != NONE && peer != scan->rank->clock)
        clock_add_ping(job_evidence(job), scan->rank->clock, (int)peer, ping);
}

static void walk_own_stream(struct scan *scan,
                            void (*take)(struct scan *, const struct log_record *))
{
    const struct log_file *file = &scan->rank->source->file;
    struct log_cursor cursor;
    struct log_record record = {0};
    reader_start(&cursor, file, &file->streams.items[0]);
    for (enum log_step step; (step = reader_next(&cursor, &record)) != STEP_END;)
        take(scan, step == STEP_RECORD ? &record : NULL);
    reader_stop(&cursor);
}

static void take_reading(struct scan *scan, const struct log_record *record)
{
    if (record && record->kind == LOG_CLOCK)
        timebase_add(&scan->timebase, record);
}

static void take_own(struct scan *scan, const struct log_record *record)
{
    struct rank_summary *summary = &scan->rank->summary;
    if (!record)
        scan->gaps++;
    else if (record->kind == LOG_PING)
        take_ping(scan, &record->ping);
    else if (record->kind == LOG_DROPPED)
        summary->dropped = amount_add(summary->dropped, amount_of(record->dropped.events));
    else if (record->kind == LOG_TOTAL)
        totals_take(scan, &record->total);
    else if (record->kind == LOG_WINDOW || record->kind == LOG_SKIPPED ||
             record->kind == LOG_SUMMED)
        windows_take(scan, record);
    else
        gpu_take(scan, record);
}

static void read_clock(struct scan *scan)
{
    struct rank *rank = scan->rank;
    struct timebase *timebase = &scan->timebase;
    walk_own_stream(scan, take_reading);
    if (!timebase->readings.count) /* the file has changed since the survey */
        VEC_PUSH(&timebase->readings, rank->source->facts.line.first);
    scan->clock_first_ns = timebase->readings.items[0].raw_ns;
    scan->clock_last_ns = timebase->readings.items[timebase->readings.count - 1].raw_ns;
    timebase_finish(timebase);
    if (!timebase_adopt(timebase, &scan->job->lines[rank->clock]))
        notes_add(&rank->notes, rank->number,
                  "its log ends before the second reading of its clock, so its times are rough");
    rank->summary.first_ns = scan->clock_first_ns;
    rank->summary.last_ns = scan->clock_last_ns;
    rank->summary.tick_error_ns = timebase->error_ns;
}

/* The threads */

static int64_t next_time_ns(const struct thread *thread)
{
    return thread->has_gap     ? thread->gap_ns
           : thread->is_inside ? thread->call.end_ns
                               : thread->call.start_ns;
}

/* At equal times a return goes first: the other call may use the request that it made. */
static bool thread_precedes(const void *a, const void *b)
{
    const struct thread *first = a, *second = b;
    int64_t first_ns = next_time_ns(first), second_ns = next_time_ns(second);
    if (first_ns != second_ns)
        return first_ns < second_ns;
    return first->is_inside != second->is_inside ? first->is_inside : first < second;
}

/* Returns whether the thread has more to do. */
static bool step_thread(struct scan *scan, struct thread *thread)
{
    if (thread->has_gap) {
        thread->has_gap = false;
        scan->order_is_lost = true;
        requests_forget(&scan->requests);
        windows_lose(&scan->windows, thread->gap_ns,
                     thread->has_call ? thread->call.start_ns : INT64_MAX);
        return thread->has_call;
    }
    if (!thread->is_inside) {
        windows_reach(scan, thread->call.start_ns);
        calls_begin(scan, thread);
        thread->is_inside = true;
        if (thread->call.outcome != OUTCOME_POLLS) /* the next run may begin before this one ends */
            return thread->call.outcome != OUTCOME_STUCK;
    }
    calls_end(scan, thread);
    thread_advance(thread);
    return thread->has_call || thread->has_gap;
}

static void replay_threads(struct scan *scan, struct thread *threads, size_t count)
{
    struct heap heap = {.precedes = thread_precedes};
    for (size_t i = 0; i < count; i++) {
        thread_open(&threads[i], scan, &scan->rank->source->file.streams.items[i + 1]);
        thread_advance(&threads[i]);
        if (threads[i].has_call || threads[i].has_gap)
            heap_push_pointer(&heap, &threads[i]);
    }
    while (heap.count > 1)
        step_thread(scan, heap.items[0].pointer) ? heap_settle(&heap) : (void)heap_pop(&heap);
    while (heap.count && step_thread(scan, heap.items[0].pointer))
        continue;
    VEC_FREE(&heap);
}

/* Of a log whose end is missing: the time up to which it has every thread's events. The clock is
 * written before them, so it goes further. A thread that has long been silent lost none. */
static int64_t whole_until_ns(struct scan *scan, const struct thread *threads, size_t count)
{
    int64_t flushed_ns = scan->clock_last_ns - FLUSH_GRACE_NS;
    int64_t latest_ns = scan->clock_first_ns, until_ns = scan->clock_last_ns - 1;
    for (const struct thread *thread = threads; thread < threads + count; thread++) {
        int64_t last_ns = thread_last_ns(thread);
        latest_ns = max64(latest_ns, last_ns);
        until_ns = min64(until_ns, max64(last_ns, flushed_ns));
    }
    return min64(until_ns, latest_ns);
}

static void read_threads(struct scan *scan)
{
    size_t count = scan->rank->source->file.streams.count - 1;
    struct thread *threads = memory_zeroed(count, sizeof *threads);
    replay_threads(scan, threads, count);
    if (scan->rank->source->facts.stop || scan->rank->source->file.unwritten_events)
        windows_lose(&scan->windows, whole_until_ns(scan, threads, count), INT64_MAX);
    for (size_t i = 0; i < count; i++) {
        pending_collect(scan, &threads[i]);
        ranges_abandon(scan, &threads[i].ranges, scan->rank->summary.last_ns);
        thread_close(&threads[i]);
    }
    free(threads);
    VEC_EACH (&scan->requests.slots, request)
        if (request->is_live)
            operation_abandon(&request->operation, scan);
}

/* The whole */

static void note_losses(struct scan *scan)
{
    struct rank *rank = scan->rank;
    const struct log_file *file = &rank->source->file;
    const char *name = rank->source->facts.name;
    struct notes *notes = &rank->notes;
    if (rank->source->facts.stop)
        notes_add(notes, rank->number, "the log ends here: %s; the program ran on, unrecorded",
                  survey_name_stop(rank->source->facts.stop));
    else if (file->cut_off)
        notes_add(notes, rank->number, "%s is cut off inside a block; all before that is kept",
                  name);
    if (file->damaged_bytes || (scan->gaps && !file->unwritten_events))
        notes_add(notes, rank->number, "%s is damaged or has gaps; all that is intact is kept",
                  name);
    if (scan->order_is_lost)
        notes_add(notes, rank->number,
                  "some MPI calls are missing, so the messages and collectives "
                  "after them are left unmatched");
    if (file->unwritten_events)
        notes_add(notes, rank->number, "%" PRId64 " events could not be written to its log",
                  file->unwritten_events);
    if (scan->untimed)
        notes_add(notes, rank->number, "left out the GPU records (%" PRId64 ") with no valid time",
                  scan->untimed);
    if (scan->ranges_too_deep)
        notes_add(notes, rank->number,
                  "left out the ranges (%" PRId64 ") that were nested too "
                  "deeply; does each push have its pop?",
                  scan->ranges_too_deep);
    rank->summary.dropped = amount_add(rank->summary.dropped, amount_of(file->unwritten_events));
    rank->summary.dropped =
        amount_add(rank->summary.dropped, scan->untimed + scan->ranges_too_deep);
}

static void scan_free(struct scan *scan)
{
    timebase_free(&scan->timebase);
    requests_free(&scan->requests);
    tape_clear(&scan->sends);
    tape_clear(&scan->range_halves);
    tape_clear(&scan->orderings);
    struct map *maps[] = {&scan->thread_numbers,    &scan->series_places, &scan->partitioned_counts,
                          &scan->persistent_counts, &scan->stream_kinds,  &scan->measurement_rows,
                          &scan->total_rows};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    definitions_free(&scan->rank->definitions);
}

static void read_log(struct scan *scan)
{
    struct rank *rank = scan->rank;
    struct log_file *file = &rank->source->file;
    if (reader_resume(file) < 0)
        notes_add(&rank->notes, rank->number, "cannot open %s again: %s", file->path,
                  strerror(errno));
    read_clock(scan);
    walk_own_stream(scan, take_own);
    windows_prepare(scan);
    rank->summary.complete = rank->source->facts.has_end && !file->cut_off;
    scan->end_is_lost =
        rank->source->facts.stop || file->unwritten_events ||
        (rank->source->facts.has_end && (rank->summary.dropped || file->damaged_bytes));
    scan_thread_number(scan, rank->source->facts.process.pid);
    read_threads(scan);
    reader_suspend(file);
}

void scan_rank(struct job *job, struct rank *rank)
{
    struct scan scan = {job,
                        rank,
                        &rank->definitions,
                        rank->tables,
                        .sends = TAPE_OF(struct send_row),
                        .range_halves = TAPE_OF(struct range_half),
                        .orderings = TAPE_OF(struct log_cuda_sync),
                        .poll_pieces = TAPE_OF(struct poll_piece),
                        .memory_operations = TAPE_OF(struct memory_operation)};
    for (enum table table = 0; table < TABLE_COUNT; table++)
        rank->tables[table].fields = columns_row_fields(table);
    rank->receives = TAPE_OF(struct receive_row);

    read_log(&scan);
    tape_park(&rank->tables[TABLE_MPI]);
    tape_park(&rank->receives);
    ranges_finish(&scan);
    gpu_finish(&scan);
    nccl_finish(&scan);
    tracks_finish(&scan);
    windows_finish(&scan);
    for (enum table table = 0; table < TABLE_COUNT; table++)
        tape_park(&rank->tables[table]);
    route_sends(job, rank, &scan.sends);
    clock_add_log(job_evidence(job), rank->clock, rank->summary.first_ns, rank->summary.last_ns,
                  &rank->source->facts.process);
    note_losses(&scan);
    scan_free(&scan);
}
