/* Stands in front of libc's file I/O, sleeps and lock waits, and times them. This library is
 * preloaded only for -t osrt.
 *
 * It includes none of their headers, which redirect and fortify these very names. Every argument
 * and result is passed on as a machine word. */
#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#include "host/os_calls.h"
#include "log/ticks.h"

/* X(name). None takes over four arguments, or a floating-point one. */
/* clang-format off */
#define OS_CALLS(X)                                                                            \
    X(open) X(open64) X(openat) X(openat64) X(close) X(fsync) X(fdatasync)                     \
    X(read) X(write) X(pread) X(pread64) X(pwrite) X(pwrite64) X(readv) X(writev)              \
    X(fopen) X(fopen64) X(fclose) X(fread) X(fwrite) X(fflush)                                 \
    X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep)                                         \
    X(sem_wait) X(sem_timedwait) X(pthread_join) X(pthread_barrier_wait) X(pthread_mutex_lock) \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_wrlock) X(pthread_cond_wait) X(pthread_cond_timedwait)
/* clang-format on */

typedef intptr_t (*os_function)(intptr_t, intptr_t, intptr_t, intptr_t);

struct os_call {
    const char *name;
    _Atomic(os_function) next;
};

/* The condition variables exist in two versions, and an older glibc's dlsym gives the obsolete one.
 */
static os_function next_of(struct os_call *call)
{
    os_function next = atomic_load_explicit(&call->next, memory_order_relaxed);
    if (next)
        return next;
    int saved_errno = errno;
    if (__builtin_strncmp(call->name, "pthread_cond_", 13) == 0)
        next = (os_function)dlvsym(RTLD_NEXT, call->name, "GLIBC_2.3.2");
    call->next = next ? next : (os_function)dlsym(RTLD_NEXT, call->name);
    errno = saved_errno;
    return call->next;
}

static intptr_t timed(struct os_call *call, intptr_t a, intptr_t b, intptr_t c, intptr_t d)
{
    os_function next = next_of(call);
    int64_t threshold = atomic_load_explicit(&os_calls_threshold, memory_order_acquire);
    if (!threshold)
        return next(a, b, c, d);
    int64_t start_ticks = ticks_now();
    intptr_t result = next(a, b, c, d);
    int64_t end_ticks = ticks_now();
    if (end_ticks - start_ticks >= threshold)
        os_calls_add(call->name, start_ticks, end_ticks);
    return result;
}

#define WRAPPER(name)                                                                        \
    static struct os_call call_##name = {#name};                                             \
    ENTRY_POINT intptr_t wrap_##name(intptr_t, intptr_t, intptr_t, intptr_t) __asm__(#name); \
    intptr_t wrap_##name(intptr_t a, intptr_t b, intptr_t c, intptr_t d)                     \
    {                                                                                        \
        return timed(&call_##name, a, b, c, d);                                              \
    }
OS_CALLS(WRAPPER)

/* So that none is first looked up in a signal handler. */
__attribute__((constructor)) static void look_up_all(void)
{
#define LOOK_UP(name) next_of(&call_##name);
    OS_CALLS(LOOK_UP)
}
