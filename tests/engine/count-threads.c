/* Preloaded, it prints at exit the most threads that the process had at one time. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_int present = 1, most = 1;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    int now = ++present;
    for (int seen = most; seen < now && !atomic_compare_exchange_weak(&most, &seen, now);)
        continue;
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, run, argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_join(pthread_t thread, void **result)
{
    __typeof__(&pthread_join) join = dlsym(RTLD_NEXT, "pthread_join");
    int error = join(thread, result);
    present--;
    return error;
}

__attribute__((destructor)) static void print_most(void)
{
    dprintf(STDERR_FILENO, "most threads: %d\n", most);
}
