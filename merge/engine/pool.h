/* The threads of one task. */
#pragma once

#include <stddef.h>

enum { POOL_MAX_THREADS = 128 };

/* How many CPUs this process may run on. */
int pool_available_cpus(void);

/* Calls work(context, item) for each item below `items`, begun in rising order, on up to `threads`
 * threads of which the caller is one. Returns when all are done. */
void pool_run(int threads, size_t items, void (*work)(void *context, size_t item), void *context);

/* Begins the same on the other `threads - 1` threads, and returns at once. Until pool_stop the
 * caller is worker 0, and the work of any pool_run of its own must not ask for pool_worker. */
struct batch *pool_start(int threads, size_t items, void (*work)(void *context, size_t item),
                         void *context);

/* Waits for the items that were begun, leaves the others undone, and frees the batch. */
void pool_stop(struct batch *batch);

/* The calling thread's number among those at work: an index for state of its own. */
int pool_worker(void);
