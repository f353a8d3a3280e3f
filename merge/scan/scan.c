#include "merge/scan/scan.h"

#include <errno.h>
#include <inttypes.h>

#include "merge/output/columns.h"
#include "merge/scan/mpi.h"

#define HANDLER_ADDRESS(name) &name##_handler,
static const struct handler *const handlers[] = {SCAN_HANDLERS(HANDLER_ADDRESS)};

/* `running` has room for all. */
static void begin_handlers(struct scan *scan, struct running_handler *running)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        const struct handler *handler = handlers[i];
        struct running_handler **of_class = &scan->handlers_of[handler->record_class];
        running[i] = (struct running_handler){
            handler, memory_zeroed(1, handler->state_size ? handler->state_size : 1), *of_class};
        *of_class = &running[i];
        if (handler->begin)
            handler->begin(scan, running[i].state);
    }
}

static void end_handlers(struct scan *scan, struct running_handler *running)
{
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (handlers[i]->end)
            handlers[i]->end(scan, running[i].state);
        free(running[i].state);
    }
}

/* Every other record's time needs the clock's readings, so they get a pass of their own. */
static void gather_clock_readings(struct scan *scan)
{
    struct scan_stream own;
    scan_stream_open(&own, scan, 0);
    for (enum log_step step; (step = reader_next(&own.cursor, &own.record)) != STEP_END;)
        if (step == STEP_RECORD && own.record.kind == LOG_CLOCK)
            timebase_add(&scan->timebase, &own.record);
    reader_stop(&own.cursor);
}

static void read_clock(struct scan *scan)
{
    struct rank *rank = scan->rank;
    struct timebase *timebase = &scan->timebase;
    gather_clock_readings(scan);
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

static void read_own_stream(struct scan *scan)
{
    struct scan_stream own;
    scan_stream_open(&own, scan, 0);
    for (enum log_step step; (step = scan_stream_next_mpi(&own)) != STEP_END;)
        scan->gaps += step == STEP_GAP;
    scan_stream_close(&own);
}

static void read_log(struct scan *scan)
{
    struct rank *rank = scan->rank;
    struct log_file *file = &rank->source->file;
    if (reader_resume(file) < 0)
        notes_add(&rank->notes, rank->number, "cannot open %s again: %s", file->path,
                  strerror(errno));
    read_clock(scan);
    read_own_stream(scan);
    rank->summary.complete = rank->source->facts.has_end && !file->cut_off;
    scan->end_is_lost =
        rank->source->facts.stop || file->unwritten_events ||
        (rank->source->facts.has_end && (rank->summary.dropped || file->damaged_bytes));
    scan_thread_number(scan, rank->source->facts.process.pid);
    mpi_read_threads(scan);
    reader_suspend(file);
}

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
    if (scan->unknown_records)
        notes_add(notes, rank->number,
                  "left out records of kinds that only a later mpiprof knows; merge with that one");
    if (scan->untimed)
        notes_add(notes, rank->number, "left out the GPU records (%" PRId64 ") with no valid time",
                  scan->untimed);
    rank->summary.dropped = amount_add(rank->summary.dropped, amount_of(file->unwritten_events));
    rank->summary.dropped = amount_add(rank->summary.dropped, scan->untimed);
}

void scan_rank(struct job *job, struct rank *rank)
{
    struct scan scan = {job, rank, &rank->definitions, rank->tables};
    struct running_handler running[COUNT_OF(handlers)];
    for (enum table table = 0; table < TABLE_COUNT; table++)
        rank->tables[table].fields = columns_row_fields(table);

    begin_handlers(&scan, running);
    read_log(&scan);
    end_handlers(&scan, running);

    for (enum table table = 0; table < TABLE_COUNT; table++)
        tape_park(&rank->tables[table]);
    clock_add_log(job_evidence(job), rank->clock, rank->summary.first_ns, rank->summary.last_ns,
                  &rank->source->facts.process);
    note_losses(&scan);
    timebase_free(&scan.timebase);
    map_free(&scan.thread_numbers);
    definitions_free(&rank->definitions);
}
