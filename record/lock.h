/* Locking and waiting for the slow paths of guest code.
 *
 * Programs call exit() and MPI_Abort from signal handlers, and cancel threads. So signals are
 * blocked while a lock is held, and no wait here is a cancellation point. errno is kept. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/export.h"

struct lock {
    pthread_mutex_t mutex;
    sigset_t holder_signals;
    int holder_errno;
};

#define LOCK_INITIALIZER                   \
    {                                      \
        .mutex = PTHREAD_MUTEX_INITIALIZER \
    }

void lock_take(struct lock *lock) CORE_EXPORT(lock_take);
void lock_release(struct lock *lock) CORE_EXPORT(lock_release);

/* Sleeps while `counter` is `seen`, for at most `timeout_ns`; it may return early. */
void lock_await_change(atomic_uint *counter, unsigned seen, int64_t timeout_ns);

/* Adds 1 and wakes those who wait for it. */
void lock_announce(atomic_uint *counter);
