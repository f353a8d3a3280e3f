/* Threads start when there is first work for them, and then stay. A free thread takes an item of
 * the newest loop that has one. A thread that waits for its own loop helps only with that loop and
 * newer ones: so it is never caught in a long outer item, and waits cannot form a circle. */
#include "engine/pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { MAX_DEFAULT_THREADS = 32, PARTS_PER_THREAD = 8 };

struct pool_loop {
    void (*work)(void *context, size_t item);
    void *context;
    size_t items, begun, done;
    struct pool_loop *older;
};

static struct {
    pthread_mutex_t lock;   /* guards the rest, and the loops' counts */
    pthread_cond_t changed; /* a loop has begun or ended */
    struct pool_loop *newest;
    int limit;   /* or 0 until it is chosen */
    int helpers; /* the threads besides the main one */
    int numbered;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static _Thread_local int worker;

int pool_default_threads(void)
{
    cpu_set_t cpus;
    bool fits_set = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    int64_t count = fits_set ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)clamp64(count, 1, MAX_DEFAULT_THREADS);
}

void pool_set_threads(int threads)
{
    pool.limit = threads;
}

/* The first call comes before there is a second thread. */
int pool_threads(void)
{
    if (!pool.limit)
        pool.limit = pool_default_threads();
    return pool.limit;
}

int pool_worker(void)
{
    return worker;
}

/* Does one item of a loop no older than `oldest` (NULL for any), or else sleeps until something
 * changes. The caller holds the lock. */
static void work_or_sleep(const struct pool_loop *oldest)
{
    struct pool_loop *loop = pool.newest;
    while (loop != oldest && loop->begun == loop->items)
        loop = loop->older;
    if (!loop || loop->begun == loop->items) {
        pthread_cond_wait(&pool.changed, &pool.lock);
        return;
    }
    size_t item = loop->begun++;
    pthread_mutex_unlock(&pool.lock);
    loop->work(loop->context, item);
    pthread_mutex_lock(&pool.lock);
    if (++loop->done == loop->items)
        pthread_cond_broadcast(&pool.changed);
}

static _Noreturn void *help(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    worker = ++pool.numbered;
    for (;;)
        work_or_sleep(NULL);
}

/* Starts as many threads as the waiting items could use. If the system refuses one, the others do
 * its share. */
static void start_helpers(void)
{
    int64_t unfinished = 0;
    for (const struct pool_loop *loop = pool.newest; loop; loop = loop->older)
        unfinished += (int64_t)(loop->items - loop->done);
    pthread_t thread;
    while (pool.helpers < min64(unfinished, pool_threads() - 1) &&
           pthread_create(&thread, NULL, help, NULL) == 0) {
        pthread_detach(thread);
        pool.helpers++;
    }
}

static void open_loop(struct pool_loop *loop)
{
    pthread_mutex_lock(&pool.lock);
    loop->older = pool.newest;
    pool.newest = loop;
    start_helpers();
    pthread_cond_broadcast(&pool.changed);
    pthread_mutex_unlock(&pool.lock);
}

static void finish_loop(struct pool_loop *loop, bool drops_the_rest)
{
    pthread_mutex_lock(&pool.lock);
    if (drops_the_rest)
        loop->items = loop->begun;
    while (loop->done < loop->items)
        work_or_sleep(loop);
    struct pool_loop **link = &pool.newest;
    while (*link != loop)
        link = &(*link)->older;
    *link = loop->older;
    pthread_mutex_unlock(&pool.lock);
}

void pool_run(size_t items, void (*work)(void *context, size_t item), void *context)
{
    if (items == 1) {
        work(context, 0);
        return;
    }
    struct pool_loop loop = {work, context, items};
    open_loop(&loop);
    finish_loop(&loop, false);
}

struct pool_loop *pool_start(size_t items, void (*work)(void *context, size_t item), void *context)
{
    struct pool_loop *loop = memory_zeroed(1, sizeof *loop);
    *loop = (struct pool_loop){work, context, items};
    open_loop(loop);
    return loop;
}

void pool_stop(struct pool_loop *loop)
{
    finish_loop(loop, true);
    free(loop);
}

struct pool_parts {
    void (*work)(void *context, struct rows part);
    void *context;
    int64_t count, step;
};

static void do_part(void *context, size_t item)
{
    const struct pool_parts *parts = context;
    int64_t first = (int64_t)item * parts->step;
    parts->work(parts->context, (struct rows){first, min64(first + parts->step, parts->count)});
}

void pool_for(int64_t count, int64_t grain, void (*work)(void *context, struct rows part),
              void *context)
{
    int64_t grains = (count + grain - 1) / grain;
    int64_t step = grain * max64(1, grains / ((int64_t)pool_threads() * PARTS_PER_THREAD));
    pool_run((size_t)((count + step - 1) / step), do_part,
             &(struct pool_parts){work, context, count, step});
}

static pthread_mutex_t results_lock = PTHREAD_MUTEX_INITIALIZER;

void pool_lock(void)
{
    pthread_mutex_lock(&results_lock);
}

void pool_unlock(void)
{
    pthread_mutex_unlock(&results_lock);
}
