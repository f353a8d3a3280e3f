#include "cupti/replay/gate.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "cupti/captures.h"
#include "cupti/wait.h"

static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_bool is_barred;

bool gate_enter(void)
{
    int error = pthread_rwlock_tryrdlock(&gate);
    if (!error)
        return true;
    do {
        struct timespec deadline = wait_deadline(10 * SECOND_NS);
        error = pthread_rwlock_timedrdlock(&gate, &deadline);
    } while (error == ETIMEDOUT && is_barred);
    return !error;
}

void gate_leave(void)
{
    pthread_rwlock_unlock(&gate);
}

bool gate_close(int64_t patience_ns)
{
    struct timespec deadline = wait_deadline(patience_ns);
    if (pthread_rwlock_timedwrlock(&gate, &deadline) != 0)
        return false;
    if (!captures_are_open())
        return true;
    gate_open();
    return false;
}

void gate_open(void)
{
    is_barred = false;
    pthread_rwlock_unlock(&gate);
}

void gate_bar(void)
{
    is_barred = true;
}
