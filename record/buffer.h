/* What a thread shares with the writer without a lock: the place where it appends, and its current
 * runs of unsuccessful polls. Only the owner changes them. The writer may look at any time, so that
 * a rank that is killed in a call or in a polling loop still shows it. */
#pragma once

#include <stdatomic.h>

#include "log/format.h"
#include "record/idle.h"

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

struct stream {
    uint8_t *at;    /* where the next record goes */
    uint8_t *limit; /* STREAM_ROOM bytes are free while at < limit; NULL forces the slow path */
    struct log_coder coder;
    _Atomic(uint8_t *) committed;
    struct stream *outer, *inner; /* the thread's others: see stream_descend */
};

ALWAYS_INLINE void stream_commit(struct stream *stream)
{
    atomic_store_explicit(&stream->committed, stream->at, memory_order_release);
}

/* Runs of polls */

enum {
    POLLS_MAX_RUNS = 8, /* a loop may poll from so many places and still fold */
    POLLS_MAX_BYTES = POLLS_MAX_RUNS * (1 + 9 * sizeof(struct log_polls) / sizeof(int64_t)),
};

struct mpi_poll_run {
    _Atomic int64_t point, comm, peer, tag, start_ticks, end_ticks, inside, idle, calls, lead;
};

struct polls {
    atomic_uint generation; /* changes when the runs are cleared, before a slot is used again */
    atomic_int count;
    struct mpi_poll_run runs[POLLS_MAX_RUNS];
    struct mpi_poll_run *latest; /* this and the next are the owner's alone */
    struct idle_meter meter;
};

#define POLLS_OWN(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define POLLS_PUBLISH(field, value) atomic_store_explicit(&(field), value, memory_order_release)

static inline void polls_clear(struct polls *polls)
{
    POLLS_PUBLISH(polls->count, 0);
    POLLS_PUBLISH(polls->generation, POLLS_OWN(polls->generation) + 1);
}

/* Codes the runs as LOG_POLLS records, and returns their end. A thread other than the owner must
 * see the same generation before and after. */
static inline uint8_t *polls_put(struct polls *polls, uint8_t *at)
{
    struct log_coder unused = {0};
    for (int i = 0, count = polls->count; i < count; i++) {
        struct mpi_poll_run *run = &polls->runs[i];
        struct log_polls record = {.point = run->point,
                                   .start_ticks = run->start_ticks,
                                   .comm = run->comm,
                                   .peer = run->peer,
                                   .tag = run->tag,
                                   .has_idle = true,
                                   .lead = run->lead};
        record.calls = run->calls;
        record.inside = run->inside;
        record.idle = run->idle;
        record.duration = run->end_ticks - record.start_ticks;
        at = format_put(&unused, at, LOG_POLLS, 0, &record);
    }
    return at;
}
