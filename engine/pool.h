/* The threads of an offline tool. There is one pool in a process, and however its loops nest or
 * overlap, it has no more threads than it was given, of which the main thread is one.
 *
 * Work may run a loop of its own. While it waits for that loop, its thread may take items of other
 * loops, so it must hold no lock, nor be in the middle of using its pool_worker() state. */
#pragma once

#include "base/vec.h"

enum { POOL_MAX_THREADS = 128 };

/* The CPUs that this process may use, but at most 32: others use a login node too. */
int pool_default_threads(void);

/* From 1 to POOL_MAX_THREADS, in place of the default. Call it before the first loop. */
void pool_set_threads(int threads);
int pool_threads(void);

/* The calling thread's number, below pool_threads(): an index for state of its own. */
int pool_worker(void);

/* Calls work(context, item) for each item below `items`, begun in rising order. Returns when all
 * are done. */
void pool_run(size_t items, void (*work)(void *context, size_t item), void *context);

/* The same for consecutive parts of [0, count), each a multiple of `grain` long but for the last.
 * A part is long enough to be worth its own cursors. */
void pool_for(int64_t count, int64_t grain, void (*work)(void *context, struct rows part),
              void *context);

/* Begins a loop on the other threads and returns at once. Loops that are begun later go first. */
struct pool_loop *pool_start(size_t items, void (*work)(void *context, size_t item), void *context);

/* Waits for the items that were begun, leaves the others undone, and frees the loop. */
void pool_stop(struct pool_loop *loop);

/* One lock for the short moments when work adds to shared results. */
void pool_lock(void);
void pool_unlock(void);
