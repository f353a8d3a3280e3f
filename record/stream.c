/* The slow paths of a thread's stream: its beginning and end, a full chunk, runs of polls. */
#include "record/stream.h"

#include <errno.h>

#include "record/queue.h"
#include "record/recorder.h"

static struct stream no_stream;
THREAD_LOCAL struct stream *stream_of_thread = &no_stream;

static pthread_key_t thread_end_key;

/* Each chunk keeps room for the runs of polls that may be open when it fills. */
static uint8_t *limit_of(const struct producer *producer)
{
    return producer->chunk->bytes + CHUNK_BYTES - STREAM_ROOM - POLLS_MAX_BYTES;
}

/* For STREAM_ROOM bytes, and so many more. */
static bool has_room(const struct producer *producer, size_t more)
{
    return producer->chunk && limit_of(producer) - producer->stream.at > (ptrdiff_t)more;
}

static void warn_of_stall(void)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&warned))
        recorder_warn("the disk under %s has stalled, or is far too slow; the program runs on, and "
                      "events are counted and dropped until the disk catches up",
                      recorder_settings()->output);
}

static bool ensure_room(struct producer *producer, size_t more)
{
    if (has_room(producer, more))
        return true;
    int64_t start_ticks = ticks_now();
    bool waited = queue_next_chunk(producer);
    if (producer->chunk && producer->chunk->doomed)
        warn_of_stall();
    if (waited && producer->chunk) {
        struct log_range delay = {.duration = ticks_now() - start_ticks,
                                  .source = recorder_string(SOURCE_MPIPROF_WORD),
                                  .name = recorder_string("waiting for the disk")};
        stream_put(&producer->stream, LOG_RANGE, start_ticks, &delay);
        stream_commit(&producer->stream);
    }
    return producer->chunk != NULL;
}

static void end_polls(struct producer *producer)
{
    if (!atomic_load_explicit(&producer->polls.count, memory_order_relaxed))
        return;
    producer->stream.at = polls_put(&producer->polls, producer->stream.at);
    polls_clear(&producer->polls);
    stream_commit(&producer->stream);
}

static void end_thread(void *outermost)
{
    stream_of_thread = &no_stream;
    for (struct producer *producer = outermost, *inner; producer && recorder_is_active();
         producer = inner) {
        inner = (struct producer *)producer->stream.inner;
        end_polls(producer);
        queue_remove_producer(producer);
    }
}

static struct producer *own_producer(void)
{
    if (stream_of_thread != &no_stream)
        return (struct producer *)stream_of_thread;
    struct producer *producer = queue_add_producer();
    if (producer) {
        stream_of_thread = &producer->stream;
        pthread_setspecific(thread_end_key, producer);
    }
    return producer;
}

static struct stream *make_room(size_t more)
{
    struct producer *producer = recorder_is_active() ? own_producer() : NULL;
    if (!producer)
        return NULL;
    end_polls(producer);
    producer->stream.limit = NULL;
    if (!ensure_room(producer, more))
        return NULL;
    producer->stream.limit = limit_of(producer);
    return &producer->stream;
}

struct stream *stream_make_room(void)
{
    return make_room(0);
}

void stream_append_record(const struct log_record *record)
{
    struct stream *stream = make_room(format_record_bound(record));
    if (stream) {
        stream->at = format_put_record(&stream->coder, stream->at, record);
        stream_commit(stream);
    }
}

struct stream *stream_open_amid_polls(void)
{
    bool fits = stream_of_thread != &no_stream && has_room((struct producer *)stream_of_thread, 0);
    return fits ? stream_of_thread : stream_make_room();
}

bool stream_descend(void)
{
    struct stream *outer = stream_of_thread;
    if (outer == &no_stream || !recorder_is_active())
        return false;
    int saved_errno = errno;
    if (!outer->inner)
        outer->inner = (struct stream *)queue_add_producer();
    errno = saved_errno;
    if (!outer->inner)
        return false;
    outer->inner->outer = outer;
    stream_of_thread = outer->inner;
    return true;
}

void stream_ascend(void)
{
    if (stream_of_thread->outer)
        stream_of_thread = stream_of_thread->outer;
}

/* Runs of polls */

static struct polls *own_polls(void)
{
    return &((struct producer *)stream_of_thread)->polls;
}

/* Whether the thread's last records are unsuccessful polls. */
static bool is_polling(void)
{
    return stream_of_thread != &no_stream && POLLS_OWN(own_polls()->count);
}

static void add_run(struct polls *polls, const struct log_enter_on *poll, int64_t start_ticks,
                    int64_t lead)
{
    int64_t end_ticks = polls->meter.last_ticks;
    int count = POLLS_OWN(polls->count);
    struct mpi_poll_run *run = polls->latest = &polls->runs[count];
    POLLS_PUBLISH(run->point, poll->point);
    POLLS_PUBLISH(run->comm, poll->comm);
    POLLS_PUBLISH(run->peer, poll->peer);
    POLLS_PUBLISH(run->tag, poll->tag);
    POLLS_PUBLISH(run->start_ticks, start_ticks);
    POLLS_PUBLISH(run->end_ticks, end_ticks);
    POLLS_PUBLISH(run->inside, end_ticks - start_ticks);
    POLLS_PUBLISH(run->idle, 0);
    POLLS_PUBLISH(run->lead, lead);
    POLLS_PUBLISH(run->calls, 1);
    POLLS_PUBLISH(polls->count, count + 1);
}

/* Before a poll that is not the latest run's. If the thread was idle, that run takes the gap. */
static void end_gap(struct polls *polls, int64_t start_ticks, int64_t end_ticks)
{
    struct mpi_poll_run *run = polls->latest;
    int64_t short_gap = idle_add(&polls->meter, start_ticks, end_ticks);
    struct idle_verdict verdict = idle_judge(&polls->meter);
    if (short_gap || idle_was_most(verdict))
        POLLS_PUBLISH(run->end_ticks, start_ticks);
    POLLS_PUBLISH(run->idle, POLLS_OWN(run->idle) + short_gap + verdict.idle);
}

static void extend_run(struct polls *polls, struct mpi_poll_run *run, int64_t start_ticks,
                       int64_t end_ticks)
{
    int64_t idle = idle_add(&polls->meter, start_ticks, end_ticks);
    if (idle_is_due(&polls->meter)) {
        idle += idle_judge(&polls->meter).idle;
        end_ticks = polls->meter.last_ticks;
    }
    polls->latest = run;
    /* In the reverse of the order of reading, so that the parts never exceed the span. */
    POLLS_PUBLISH(run->end_ticks, end_ticks);
    POLLS_PUBLISH(run->idle, POLLS_OWN(run->idle) + idle);
    POLLS_PUBLISH(run->inside, POLLS_OWN(run->inside) + end_ticks - start_ticks);
    POLLS_PUBLISH(run->calls, POLLS_OWN(run->calls) + 1);
}

/* False if the poll needs a new run and there is no room for one. */
static bool continue_polls(struct polls *polls, const struct log_enter_on *poll,
                           int64_t start_ticks, int64_t end_ticks)
{
    int count = POLLS_OWN(polls->count);
    for (struct mpi_poll_run *run = polls->runs; run < polls->runs + count; run++) {
        if (POLLS_OWN(run->point) == poll->point) {
            extend_run(polls, run, start_ticks, end_ticks);
            return true;
        }
    }
    end_gap(polls, start_ticks, end_ticks);
    if (count < POLLS_MAX_RUNS)
        add_run(polls, poll, start_ticks, 0);
    return count < POLLS_MAX_RUNS;
}

void stream_fold_poll(const struct log_enter_on *poll, int64_t start_ticks, int64_t end_ticks)
{
    if (is_polling() && continue_polls(own_polls(), poll, start_ticks, end_ticks))
        return;
    struct producer *producer = (struct producer *)stream_open();
    if (!producer)
        return;
    producer->stream.limit = NULL;
    int64_t lead = idle_begin(&producer->polls.meter, POLLS_SHORT_GAP_NS, start_ticks, end_ticks);
    add_run(&producer->polls, poll, start_ticks, lead);
}

void stream_end_polls(int64_t start_ticks)
{
    if (is_polling())
        end_gap(own_polls(), start_ticks, start_ticks);
}

int stream_prepare(void)
{
    return pthread_key_create(&thread_end_key, end_thread);
}

void stream_forget(void)
{
    stream_of_thread = &no_stream;
}
