#include "cupti/rests.h"

#include <pthread.h>
#include <unistd.h>

#include "record/idle.h"

enum {
    SHORT_GAP_NS = 10000,    /* a spin's, with what CUPTI adds to it */
    UNKNOWN_GAP_NS = 250000, /* up to this, a gap without a verdict is taken for idle */
    /* A helper thread that sleeps for longer, as PyTorch's watchdog does, holds up nothing. */
    HELPER_SLEEP_NS = 20000000,
    MOST_THREADS = 32,
    MOST_CHANGES = 1024,
};

/* The times at which a thread's long gaps turned from work to rest and back. An even-numbered
 * change begins work, and only the latest are kept. */
struct rest_history {
    int64_t tid, count, used_ticks;
    int64_t changes[MOST_CHANGES];
};

static struct rest_history histories[MOST_THREADS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local struct {
    struct idle_meter meter;
    int64_t unjudged_ticks; /* where the gaps begin that have no verdict yet */
    bool is_polling;
} own;

static struct rest_history *history_of(int64_t tid)
{
    for (struct rest_history *it = histories; it < histories + MOST_THREADS; it++)
        if (it->tid == tid)
            return it;
    return NULL;
}

static struct rest_history *reuse_stalest(int64_t tid)
{
    struct rest_history *stalest = histories;
    for (struct rest_history *it = histories; it < histories + MOST_THREADS; it++)
        if (it->used_ticks < stalest->used_ticks)
            stalest = it;
    stalest->tid = tid;
    stalest->count = 1;
    stalest->changes[0] = own.unjudged_ticks;
    return stalest;
}

static void publish(int64_t tid, bool rests)
{
    pthread_mutex_lock(&lock);
    struct rest_history *history = history_of(tid);
    if (!history)
        history = reuse_stalest(tid);
    if (rests == history->count % 2)
        history->changes[history->count++ % MOST_CHANGES] = own.unjudged_ticks;
    history->used_ticks = own.unjudged_ticks = own.meter.last_ticks;
    pthread_mutex_unlock(&lock);
}

void rests_note_poll(int64_t tid, int64_t start_ticks, int64_t end_ticks, bool has_failed)
{
    if (own.is_polling) {
        idle_add(&own.meter, start_ticks, end_ticks);
        struct idle_verdict verdict = {0};
        if (!has_failed || idle_is_due(&own.meter))
            verdict = idle_judge(&own.meter);
        if (verdict.gaps)
            publish(tid, idle_was_most(verdict));
    } else if (has_failed) {
        idle_begin(&own.meter, SHORT_GAP_NS, start_ticks, end_ticks);
        own.unjudged_ticks = end_ticks;
    }
    own.is_polling = has_failed;
}

/* The number of the last change by then, or -1. */
static int64_t change_before(const struct rest_history *history, int64_t ticks)
{
    int64_t oldest = history->count > MOST_CHANGES ? history->count - MOST_CHANGES : 0;
    int64_t low = oldest;
    for (int64_t high = history->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (history->changes[middle % MOST_CHANGES] <= ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low == oldest ? -1 : low - 1;
}

bool rests_cover(int64_t tid, int64_t from_ticks, int64_t to_ticks)
{
    static int64_t short_gap, main_tid;
    if (!short_gap) {
        short_gap = ticks_from_ns(SHORT_GAP_NS);
        main_tid = getpid();
    }
    int64_t gap = to_ticks - from_ticks;
    if (gap <= short_gap)
        return true;
    if (tid != main_tid && gap > short_gap * (HELPER_SLEEP_NS / SHORT_GAP_NS))
        return false;
    pthread_mutex_lock(&lock);
    const struct rest_history *history = history_of(tid);
    int64_t change = history ? change_before(history, from_ticks + gap / 2) : -1;
    pthread_mutex_unlock(&lock);
    return change < 0 ? gap <= short_gap * (UNKNOWN_GAP_NS / SHORT_GAP_NS) : change % 2;
}
