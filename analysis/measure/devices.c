/* Each GPU's busy time, and why it stood idle. A gap is put down to the rank whose work ends it:
 * to what that rank's host did until it launched the work, and from then on to launching. */
#include <math.h>

#include "analysis/measure/measure.h"
#include "analysis/model/cover.h"
#include "analysis/model/work.h"
#include "engine/heap.h"
#include "engine/pool.h"

/* Host time this short between two pieces of work is part of launching them. */
enum { LAUNCH_LOOP_NS = 20000 };

/* One rank's work on the device. */
struct feed {
    const struct rank_run *rank;
    struct rows left[2];
    int64_t work;
    struct cover mpi, blocking, launches;
};

struct measuring {
    struct results *results;
    struct rank_list *users; /* by row of /devices */
};

static void queue_next(const struct run *run, int64_t device, struct feed *feeds, int64_t number,
                       struct heap *queue)
{
    struct feed *feed = &feeds[number];
    do
        feed->work = work_next(run, feed->left);
    while (feed->work >= 0 && WORK_GET(run, feed->work, device) != device);
    if (feed->work >= 0)
        heap_push(queue, work_period(run, feed->work).start_ns, number);
}

static void explain_gap(struct feed *feed, struct period gap, int64_t launch_ns,
                        struct device_result *result)
{
    int64_t until_ns = max64(gap.start_ns, min64(launch_ns, gap.end_ns)),
            left_ns = until_ns - gap.start_ns;
    result->idle_launching_ns += gap.end_ns - until_ns;
    struct cover *covers[] = {&feed->mpi, &feed->blocking, &feed->launches};
    int64_t *totals[] = {&result->idle_mpi_ns, &result->idle_blocked_ns,
                         &result->idle_launching_ns};
    for (size_t i = 0; i < COUNT_OF(covers) && left_ns; i++) {
        int64_t ns = min64(left_ns, cover_within(covers[i], gap.start_ns, until_ns));
        *totals[i] += ns;
        left_ns -= ns;
    }
    *(left_ns < LAUNCH_LOOP_NS ? &result->idle_launching_ns : &result->idle_computing_ns) +=
        left_ns;
}

/* Adds the part of the work that lies after `*until_ns`, and moves that on. */
static int64_t add_to_union(struct period window, struct period work, int64_t *until_ns)
{
    int64_t ns = period_overlap(window, max64(work.start_ns, *until_ns), work.end_ns);
    *until_ns = max64(*until_ns, work.end_ns);
    return ns;
}

static void follow_feeds(const struct run *run, struct feed *feeds, struct heap *queue,
                         struct period traced, struct device_result *result)
{
    int64_t active_until_ns = traced.start_ns, kernel_until_ns = traced.start_ns;
    struct feed *feed = feeds;
    while (queue->count && queue->items[0].key < traced.end_ns) {
        int64_t number = heap_pop(queue).value;
        feed = &feeds[number];
        struct period work = work_period(run, feed->work);
        int64_t launch = work_launch(run, feed->rank, feed->work);
        if (work.start_ns > active_until_ns)
            explain_gap(feed, (struct period){active_until_ns, work.start_ns},
                        launch < 0 ? work.start_ns : run_get(run, COL_CUDA_START, launch), result);
        result->active_ns += add_to_union(traced, work, &active_until_ns);
        if (work_kind(feed->work) == WORK_KERNEL && !work_communicates(run, feed->rank, feed->work))
            result->kernel_ns += add_to_union(traced, work, &kernel_until_ns);
        queue_next(run, result->device, feeds, number, queue);
    }
    if (active_until_ns < traced.end_ns)
        explain_gap(feed, (struct period){active_until_ns, traced.end_ns}, INT64_MAX, result);
}

int64_t devices_traced_until_ns(const struct results *results, int64_t rank)
{
    const struct run *run = results->run;
    if (strcmp(results_condition(results, "gpu_tracing", rank), "stopped") != 0)
        return run->window.end_ns;
    int64_t until_ns = run->window.start_ns;
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++) {
        struct rows rows = run->ranks[rank].work[kind];
        for (int64_t row = rows.first; row < rows.end; row++)
            until_ns = max64(until_ns, work_period(run, work_of(kind, row)).end_ns);
    }
    return min64(until_ns, run->window.end_ns);
}

static void measure_device(const struct results *results, const struct rank_list *users,
                           struct device_result *result)
{
    const struct run *run = results->run;
    struct period traced = run->window;
    struct feed *feeds = memory_zeroed(users->count, sizeof *feeds);
    struct heap queue = {0};
    for (size_t i = 0; i < users->count; i++) {
        const struct rank_run *rank = &run->ranks[users->items[i]];
        feeds[i] = (struct feed){rank,
                                 {rank->work[0], rank->work[1]},
                                 -1,
                                 cover_start(run, rank, COVER_MPI),
                                 cover_start(run, rank, COVER_BLOCKING),
                                 cover_start(run, rank, COVER_LAUNCHES)};
        queue_next(run, result->device, feeds, (int64_t)i, &queue);
        traced.end_ns = min64(traced.end_ns, devices_traced_until_ns(results, users->items[i]));
    }
    result->traced_ns = traced.end_ns - traced.start_ns;
    follow_feeds(run, feeds, &queue, traced, result);
    for (size_t i = 0; i < users->count; i++) {
        cover_free(&feeds[i].mpi);
        cover_free(&feeds[i].blocking);
        cover_free(&feeds[i].launches);
    }
    VEC_FREE(&queue);
    free(feeds);
}

static void measure_devices(void *context, struct rows part)
{
    const struct measuring *measuring = context;
    for (int64_t i = part.first; i < part.end; i++) {
        struct device_result *result = &measuring->results->devices.items[i];
        measure_device(measuring->results, &measuring->users[result->device], result);
    }
}

static void note_user(const struct run *run, int rank, struct rank_list *users)
{
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++) {
        struct rows rows = run->ranks[rank].work[kind];
        for (int64_t row = rows.first; row < rows.end; row++) {
            int64_t device = run_get(run, work_columns[kind].device, row);
            if (device >= 0 &&
                (!users[device].count || users[device].items[users[device].count - 1] != rank))
                VEC_PUSH(&users[device], rank);
        }
    }
}

static struct device_result describe(struct results *results, int64_t device,
                                     const struct rank_list *users)
{
    struct timeline *timeline = results->run->timeline;
    return (struct device_result){timeline_text(timeline, COL_DEVICES_UUID, device),
                                  timeline_text(timeline, COL_DEVICES_NAME, device),
                                  timeline_text(timeline, COL_DEVICES_HOST, device),
                                  results_rank_list(results, users->items, users->count),
                                  device,
                                  (int64_t)users->count,
                                  users->items[0],
                                  .clock_mhz = NAN,
                                  .power_watts = NAN,
                                  .throttled = ""};
}

static int compare_devices(const void *left, const void *right)
{
    const struct device_result *a = left, *b = right;
    return a->first_rank != b->first_rank ? COMPARE(a->first_rank, b->first_rank)
                                          : COMPARE(a->device, b->device);
}

void devices_measure(struct results *results)
{
    int64_t count = timeline_rows(results->run->timeline, TABLE_DEVICES);
    struct measuring measuring = {results, memory_zeroed(count + 1, sizeof *measuring.users)};
    VEC_EACH (&results->ranks, result)
        note_user(results->run, (int)result->rank, measuring.users);
    for (int64_t device = 0; device < count; device++)
        if (measuring.users[device].count)
            VEC_PUSH(&results->devices, describe(results, device, &measuring.users[device]));
    VEC_SORT(&results->devices, compare_devices);
    results->overview.gpus = (int64_t)results->devices.count;
    pool_for(results->overview.gpus, 1, measure_devices, &measuring);
    for (int64_t device = 0; device < count; device++)
        VEC_FREE(&measuring.users[device]);
    free(measuring.users);
}
