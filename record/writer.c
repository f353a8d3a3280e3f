/* The writer thread: it alone touches the disk, so a slow one holds up no call of the program. */
#include <sched.h>
#include <stdlib.h>

#include "record/core.h"
#include "record/filter/filter.h"
#include "record/lock.h"
#include "record/output.h"
#include "record/recorder.h"

static const int64_t period_ns = 250000000; /* the most that a kill loses */
/* Short, so that a rank that is killed inside its first call, MPI_Init, has logged that call. */
static const int64_t first_period_ns = 10000000;
static const int64_t patience_ns = 10000000000;
enum { PERIODS_PER_HEARTBEAT = 3 };

static atomic_uint flushes_asked, flushes_done;
static THREAD_LOCAL unsigned own_flush;
static atomic_bool closing, closed, log_exists, abandoned;
static atomic_int status_at_exit;

static void write_batch(enum batch_scope scope, enum filter_urgency urgency)
{
    struct log_record clock;
    ticks_read_clock(&clock);
    if (filter_is_on() && (scope == BATCH_FULL_CHUNKS || scope == BATCH_ALL))
        scope = BATCH_TO_SIFT;
    struct batch batch = queue_take_batch(scope);
    output_add_all(batch.definitions);
    for (const struct piece *piece = batch.events; piece; piece = piece->next)
        if (!filter_take(piece))
            output_add(piece);
    output_flush();
    queue_return_batch(batch);
    if (scope < BATCH_TO_SIFT)
        return;
    if (filter_is_on())
        filter_run(&clock, urgency);
    output_count_losses();
}

static void write_until_closing(void)
{
    int64_t due_ns = 0;
    for (unsigned periods = 0; !closing;) {
        unsigned work = queue_work, asked = flushes_asked;
        int64_t now_ns = ticks_read_ns(CLOCK_MONOTONIC);
        enum batch_scope scope = asked != flushes_done ? BATCH_HEARTBEAT : BATCH_FULL_CHUNKS;
        if (now_ns >= due_ns) {
            due_ns = now_ns + (periods ? period_ns : first_period_ns);
            bool beats = periods++ % PERIODS_PER_HEARTBEAT == 0 || scope == BATCH_HEARTBEAT;
            scope = beats ? BATCH_HEARTBEAT : BATCH_ALL;
        }
        write_batch(scope, asked != flushes_done ? FILTER_FLUSH : FILTER_USUAL);
        if (atomic_exchange(&flushes_done, asked) != asked)
            lock_announce(&queue_progress);
        if (scope == BATCH_HEARTBEAT && spawn_only_ours_remain())
            return;
        if (!closing)
            lock_await_change(&queue_work, work, due_ns - ticks_read_ns(CLOCK_MONOTONIC));
    }
}

/* Waking another core is dear, so it is done for several chunks at once. On the rank's own core,
 * writing several would hold the rank up for longer. */
static int choose_backlog_to_wake(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1 ? 4 : 1;
}

static void *run(void *unused)
{
    queue_backlog_to_wake = choose_backlog_to_wake();
    log_exists = output_open();
    filter_prepare();
    write_until_closing();

    /* The end goes in a batch of its own: a log that has it lacks nothing before it. */
    write_batch(BATCH_LAST, FILTER_LAST);
    queue_define(&(struct log_record){.kind = LOG_END, .end = {status_at_exit}});
    write_batch(BATCH_DEFINITIONS, FILTER_LAST);
    output_close();
    closed = true;
    lock_announce(&queue_progress);

    /* The program's last thread has called pthread_exit. But for our threads, libc would have made
     * this very call then. */
    if (!closing)
        exit(0);
    return unused;
}

int writer_start(void)
{
    return recorder_spawn(run, NULL, "mpiprof-writer");
}

static bool is_closed(void)
{
    return closed;
}

static bool is_flushed(void)
{
    return closed || (int)(flushes_done - own_flush) >= 0;
}

static void await(bool (*done)(void))
{
    lock_announce(&queue_work);
    if (!abandoned && !queue_await(done, patience_ns) && !atomic_exchange(&abandoned, true))
        message_print("rank %d: the disk under %s does not answer; the program is not kept "
                      "waiting, and the end of this log may be missing",
                      recorder_rank(), recorder_settings()->output);
}

void writer_flush(void)
{
    own_flush = ++flushes_asked;
    await(is_flushed);
}

bool writer_close(int exit_status)
{
    status_at_exit = exit_status;
    closing = true;
    await(is_closed);
    return log_exists;
}
