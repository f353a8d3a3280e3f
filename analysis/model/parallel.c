#include "analysis/model/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "analysis/input/selection.h"

/* Reports are made on login nodes, which others use too. */
enum { MAX_THREADS = 32, PARTS_PER_THREAD = 8 };

struct loop {
    int64_t count, step;
    _Atomic int64_t next;
    void (*work)(void *context, struct rows part);
    void *context;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int parallel_threads(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) < 0)
        return MAX_THREADS; /* there are more CPUs than the set can hold */
    return (int)min64(CPU_COUNT(&cpus), MAX_THREADS);
}

static void *take_parts(void *argument)
{
    struct loop *loop = argument;
    for (int64_t first; (first = atomic_fetch_add(&loop->next, loop->step)) < loop->count;)
        loop->work(loop->context, (struct rows){first, min64(first + loop->step, loop->count)});
    return NULL;
}

void parallel_for(int64_t count, int64_t grain, void (*work)(void *context, struct rows part),
                  void *context)
{
    int64_t grains = (count + grain - 1) / grain, wanted = min64(parallel_threads(), grains);
    int64_t step = grain * max64(1, grains / max64(1, wanted * PARTS_PER_THREAD));
    struct loop loop = {count, step, 0, work, context};
    pthread_t threads[MAX_THREADS];
    int started = 0;
    while (started + 1 < wanted && !pthread_create(&threads[started], NULL, take_parts, &loop))
        started++;
    take_parts(&loop);
    while (started)
        pthread_join(threads[--started], NULL);
}

void parallel_lock(void)
{
    pthread_mutex_lock(&lock);
}

void parallel_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
