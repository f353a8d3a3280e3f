#include "record/filter/thread.h"

#include "record/filter/totals.h"
#include "record/output.h"
#include "record/recorder.h"

enum { MAX_ENDINGS = 1 << 16 };

/* A copy of a piece, since its chunk goes back to its thread before all of it can be filtered. */
struct queued_piece {
    struct queued_piece *next;
    uint32_t flags;
    bool is_provisional;
    size_t written; /* so many bytes are in the log already; they only set the coder */
    size_t length;
    uint8_t bytes[];
};

struct filtered_thread *filtered_threads;
static int64_t unwritten_bytes;
static int endings_allowed;

static struct filtered_thread *thread_of(const struct queue_piece *piece)
{
    struct filtered_thread *thread = filtered_threads;
    while (thread && thread->stream != piece->stream)
        thread = thread->next;
    if (thread || !(thread = calloc(1, sizeof *thread)))
        return thread;
    thread->next = filtered_threads;
    thread->stream = piece->stream;
    thread->sequence = piece->sequence;
    thread->began_unfiltered = piece->sequence != 0;
    return filtered_threads = thread;
}

void thread_take(const struct queue_piece *piece)
{
    struct filtered_thread *thread = thread_of(piece);
    size_t written = thread && !thread->knows_coder ? piece->offset : 0;
    size_t length = written + piece->length;
    struct queued_piece *copy = thread ? malloc(sizeof *copy + length + LOG_PADDING) : NULL;
    if (!copy) {
        output_lose(piece);
        if (thread && !piece->provisional) {
            thread->knows_coder = false;
            thread->has_lost_piece = true;
        }
        return;
    }
    *copy = (struct queued_piece){NULL, piece->flags, piece->provisional, written, length};
    copy->flags |= (written ? BLOCK_RESTART : 0) | (thread->has_lost_piece ? BLOCK_AFTER_GAP : 0);
    memcpy(copy->bytes, piece->bytes - written, length);
    memset(copy->bytes + length, 0, LOG_PADDING);
    *(thread->first ? &thread->last->next : &thread->first) = copy;
    thread->last = copy;
    thread->knows_coder |= !piece->provisional;
    thread->has_lost_piece = false;
    thread->has_ended = piece->ends_stream;
}

static void open_piece(struct filtered_thread *thread, const struct queued_piece *copy)
{
    if (copy->flags & BLOCK_RESTART)
        thread->in = (struct log_coder){0};
    thread->is_after_gap |= (copy->flags & BLOCK_AFTER_GAP) != 0;
    thread->is_provisional = copy->is_provisional;
    for (thread->at = copy->bytes; thread->at && thread->at < copy->bytes + copy->written;)
        thread->at =
            format_get_record(&thread->in, thread->at, copy->bytes + copy->length, &thread->record);
}

bool thread_read(struct filtered_thread *thread)
{
    for (struct queued_piece *copy; (copy = thread->first); free(copy)) {
        const uint8_t *end = copy->bytes + copy->length;
        if (!thread->at)
            open_piece(thread, copy);
        if (thread->at && thread->at < end &&
            (thread->at = format_get_record(&thread->in, thread->at, end, &thread->record)))
            return thread->has_record = true;
        thread->first = copy->next;
        thread->at = NULL;
    }
    return thread->has_record = false;
}

/* Where the next record goes. A record is never larger than the chunk that it came in. */
static uint8_t *make_room(struct filtered_thread *thread, size_t bytes)
{
    if (thread->used + bytes > CHUNK_BYTES)
        threads_write();
    return thread->kept + thread->used;
}

static void commit(struct filtered_thread *thread, const uint8_t *end)
{
    size_t used = (size_t)(end - thread->kept);
    unwritten_bytes += (int64_t)(used - thread->used);
    thread->used = used;
}

void thread_keep(struct filtered_thread *thread, enum log_kind kind, int64_t ticks,
                 const void *fields)
{
    uint8_t *at = make_room(thread, LOG_MAX_PLAIN_BYTES);
    commit(thread, format_put(&thread->out, at, kind, ticks, fields));
}

void thread_keep_record(struct filtered_thread *thread)
{
    uint8_t *at = make_room(thread, format_record_bound(&thread->record));
    commit(thread, format_put_record(&thread->out, at, &thread->record));
}

void thread_keep_gap(struct filtered_thread *thread)
{
    threads_write();
    thread->flags = BLOCK_AFTER_GAP;
}

void threads_start_late(void)
{
    endings_allowed = MAX_ENDINGS;
}

bool threads_may_keep_ending(void)
{
    if (!endings_allowed)
        return false;
    endings_allowed--;
    return true;
}

int64_t threads_log_size(void)
{
    return output_size() + unwritten_bytes;
}

static void write_thread(struct filtered_thread *thread)
{
    output_add(&(struct queue_piece){.stream = thread->stream,
                                     .sequence = thread->sequence++,
                                     .flags = thread->flags | BLOCK_RESTART,
                                     .bytes = thread->kept,
                                     .length = thread->used});
    thread->out = (struct log_coder){0};
    thread->used = thread->flags = 0;
}

void threads_write(void)
{
    totals_log_skipped();
    if (unwritten_bytes) {
        struct log_record clock;
        ticks_read_clock(&clock);
        recorder_define(&clock);
    }
    struct queue_batch batch = queue_take_batch(BATCH_DEFINITIONS);
    output_add_all(batch.definitions);
    for (struct filtered_thread *thread = filtered_threads; thread; thread = thread->next)
        if (thread->used || thread->flags)
            write_thread(thread);
    output_flush();
    queue_return_batch(batch);
    unwritten_bytes = 0;
}

void threads_sweep(void (*forget)(struct filtered_thread *thread))
{
    for (struct filtered_thread **link = &filtered_threads, *thread; (thread = *link);) {
        if (!thread->has_ended || thread->first || thread->ranges.started) {
            link = &thread->next;
            continue;
        }
        *link = thread->next;
        forget(thread);
        free(thread->ranges.open.items);
        free(thread);
    }
}
