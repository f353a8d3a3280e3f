/* A thread's current runs of unsuccessful polls. The owner counts; the writer may look at any time,
 * so that a rank killed in a polling loop still shows it. */
#pragma once

#include <stdatomic.h>

#include "log/format.h"

enum {
    POLLS_MAX_RUNS = 8, /* a loop may poll from so many places and still fold */
    POLLS_MAX_BYTES = POLLS_MAX_RUNS * (1 + 9 * sizeof(struct log_polls) / sizeof(int64_t)),
};

struct poll_run {
    _Atomic int64_t point, comm, peer, tag, start_ticks, end_ticks, inside, calls;
};

struct polls {
    atomic_uint generation; /* changes when the runs are cleared, before a slot is used again */
    atomic_int count;
    struct poll_run runs[POLLS_MAX_RUNS];
};

/* For the owner. False if the poll needs a new run and there is no room for one. */
bool polls_add(struct polls *polls, const struct log_enter_on *poll, int64_t start_ticks,
               int64_t end_ticks);
void polls_clear(struct polls *polls);

/* Codes the runs as LOG_POLLS records, and returns their end. A thread other than the owner must
 * see the same generation before and after. */
uint8_t *polls_put(struct polls *polls, uint8_t *at);
