/* The list of sources. It only grows, and takes no lock: a constructor may register a source, under
 * the loader's lock, while another thread is starting the recorder. */
#include "record/source.h"

#include <errno.h>

#include "record/lock.h"
#include "record/recorder.h"

enum source_stage { STAGE_WAITING, STAGE_STARTING, STAGE_RUNNING, STAGE_TICKING, STAGE_OVER };

static _Atomic(struct recorder_source *) newest;
static atomic_bool may_start;

/* Of several threads that try, one succeeds. */
static bool move(struct recorder_source *source, int from, int to)
{
    return atomic_compare_exchange_strong(&source->stage, &from, to);
}

static void start(struct recorder_source *source)
{
    if (recorder_is_active() && move(source, STAGE_WAITING, STAGE_STARTING))
        source->stage = source->start() ? STAGE_RUNNING : STAGE_OVER;
}

void source_register(struct recorder_source *source)
{
    int saved_errno = errno;
    source->next = newest;
    while (!atomic_compare_exchange_weak(&newest, &source->next, source))
        continue;
    if (may_start)
        start(source);
    errno = saved_errno;
}

void source_start_all(struct recorder_source *const *built_in, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        source_register(built_in[i]);
        start(built_in[i]);
    }
    may_start = true;
    for (struct recorder_source *source = newest; source; source = source->next)
        start(source);
}

void source_tick_all(void)
{
    for (struct recorder_source *source = newest; source; source = source->next) {
        if (source->tick && move(source, STAGE_RUNNING, STAGE_TICKING)) {
            source->tick();
            source->stage = STAGE_RUNNING;
        }
    }
}

/* A start or a tick that does not end must not hold up the exit: its source then goes without a
 * stop. */
static void stop(struct recorder_source *source)
{
    enum { PATIENCE_MS = 1000 };
    static atomic_uint never_changes; /* to sleep on, where a thread cannot be cancelled */
    for (int waited_ms = 0; waited_ms < PATIENCE_MS && source->stage != STAGE_OVER; waited_ms++) {
        if (move(source, STAGE_RUNNING, STAGE_OVER))
            source->stop();
        else if (!move(source, STAGE_WAITING, STAGE_OVER) && source->stage != STAGE_OVER)
            lock_await_change(&never_changes, 0, 1000000);
    }
}

void source_stop_all(void)
{
    for (struct recorder_source *source = newest; source; source = source->next)
        if (source->stop)
            stop(source);
}
