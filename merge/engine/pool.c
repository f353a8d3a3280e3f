#include "merge/engine/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

struct batch {
    void (*work)(void *context, size_t item);
    void *context;
    size_t items;
    atomic_size_t next_item;
    atomic_int next_worker;
    pthread_t helpers[POOL_MAX_THREADS];
    size_t helper_count;
};

static _Thread_local int worker;

int pool_available_cpus(void)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        return CPU_COUNT(&cpus);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void *take_items(void *argument)
{
    struct batch *batch = argument;
    worker = batch->next_worker++;
    for (size_t item; (item = batch->next_item++) < batch->items;)
        batch->work(batch->context, item);
    worker = 0;
    return NULL;
}

static void start_helpers(struct batch *batch, int threads)
{
    while (batch->helper_count + 1 < (size_t)threads && batch->helper_count + 1 < batch->items &&
           pthread_create(&batch->helpers[batch->helper_count], NULL, take_items, batch) == 0)
        batch->helper_count++;
}

static void join_helpers(struct batch *batch)
{
    while (batch->helper_count)
        pthread_join(batch->helpers[--batch->helper_count], NULL);
}

void pool_run(int threads, size_t items, void (*work)(void *context, size_t item), void *context)
{
    struct batch batch = {.work = work, .context = context, .items = items};
    start_helpers(&batch, threads);
    take_items(&batch);
    join_helpers(&batch);
}

struct batch *pool_start(int threads, size_t items, void (*work)(void *context, size_t item),
                         void *context)
{
    struct batch *batch = memory_zeroed(1, sizeof *batch);
    *batch = (struct batch){.work = work, .context = context, .items = items, .next_worker = 1};
    start_helpers(batch, threads);
    return batch;
}

void pool_stop(struct batch *batch)
{
    batch->next_item = batch->items;
    join_helpers(batch);
    free(batch);
}

int pool_worker(void)
{
    return worker;
}
