#include "analysis/model/delays.h"

#include "analysis/model/threads.h"
#include "analysis/model/work.h"
#include "engine/pool.h"
#include "log/own_names.h"

/* A rank's part in a collective is looked for among this many of its calls before a delay. */
enum { CALLS_SEARCHED = 256 };

struct delay {
    int64_t end_ns, start_ns, rank;
};

struct delay_search {
    const struct run *run;
    struct rank_delays *ranks;
    VEC(struct delay) all;     /* by their ends */
    struct periods *measuring; /* by row of /devices; in no order */
};

/* The delays themselves */

static int compare_delays(const void *a, const void *b)
{
    return COMPARE(((const struct delay *)a)->end_ns, ((const struct delay *)b)->end_ns);
}

/* The GPU of the kernel that the rank started last before `ns`, or else starts first. */
static int64_t device_at(const struct run *run, const struct rank_run *rank, int64_t ns)
{
    struct rows rows = rank->work[WORK_KERNEL];
    if (rows.first == rows.end)
        return -1;
    int64_t row = packed_last_below(&run->columns[COL_KERNELS_START], rows.first, rows.end, ns + 1,
                                    rows.first);
    return run_get(run, COL_KERNELS_DEVICE, max64(row, rows.first));
}

static void list_delays(struct delay_search *search, int64_t number)
{
    const struct run *run = search->run;
    const struct rank_run *rank = &run->ranks[number];
    for (int64_t row = rank->ranges.first; row < rank->ranges.end; row++) {
        if (!run_is_delay(run, row))
            continue;
        struct period delay = run_period(run, COL_RANGES_START, row);
        VEC_PUSH(&search->ranks[number].host, delay);
        VEC_PUSH(&search->ranks[number].queue, delay);
        VEC_PUSH(&search->all, (struct delay){delay.end_ns, delay.start_ns, number});
        const char *name = timeline_string(run->timeline, run_get(run, COL_RANGES_NAME, row));
        int64_t device = strcmp(name, DELAY_MEASURING) ? -1 : device_at(run, rank, delay.end_ns);
        if (device >= 0)
            VEC_PUSH(&search->measuring[device], delay);
    }
}

/* MPI calls that a partner's delay stalled */

/* The call, up to the row `last`, in which the rank joined the group; or -1. */
static int64_t joining_call(const struct run *run, struct rows rows, int64_t last, int64_t group)
{
    struct link_list links = {0};
    for (int64_t row = last; row >= max64(rows.first, last - CALLS_SEARCHED); row--) {
        link_list_move(&links, run->links, row);
        for (int64_t i = 0; i < links.count; i++) {
            struct link link = link_list_at(&links, i);
            if (link.joins && link.target == group)
                return row;
        }
    }
    return -1;
}

static bool starts_request(const struct run *run, int64_t row)
{
    const struct call_point *point = run_point(run, row);
    return point->role == ROLE_START || (!point->blocks && !point->polls);
}

/* Whether the request of the call `part` may have been open after the call `last`: the rank had
 * waited for none since, or it went on to complete one before it started another. */
static bool was_open(const struct run *run, struct rows rows, int64_t part, int64_t last)
{
    bool had_waited = false;
    for (int64_t row = max64(part, last - CALLS_SEARCHED); row <= last; row++)
        had_waited |= run_point(run, row)->role == ROLE_COMPLETE && run_point(run, row)->blocks;
    for (int64_t row = last + 1;
         row < min64(rows.end, last + CALLS_SEARCHED) && !starts_request(run, row); row++)
        had_waited &= run_point(run, row)->role != ROLE_COMPLETE;
    return !had_waited;
}

/* Whether the call needed the delayed rank, whose own part was not over: that was in a call which
 * the delay interrupted, or it did not block, and the rank was back in MPI before the call ended.
 */
static bool was_stalled(const struct run *run, const struct link_list *links, int64_t end_ns,
                        const struct delay *delay)
{
    struct rows rows = run->ranks[delay->rank].mpi;
    int64_t last = packed_last_below(&run->columns[COL_MPI_START], rows.first, rows.end,
                                     delay->end_ns, rows.first);
    if (last < rows.first)
        return false;
    bool interrupts = run_period(run, COL_MPI_START, last).end_ns >= delay->end_ns;
    if (!interrupts && (last + 1 == rows.end || run_get(run, COL_MPI_START, last + 1) > end_ns))
        return false;
    for (int64_t i = 0; i < links->count; i++) {
        struct link link = link_list_at(links, i);
        if (link.is_absent)
            continue;
        int64_t part =
            link_awaits_call(link) ? link.target : joining_call(run, rows, last, link.target);
        if (rows_hold(rows, part) &&
            (starts_request(run, part) ? was_open(run, rows, part, last - interrupts)
                                       : interrupts && part == last))
            return true;
    }
    return false;
}

/* What remains of a call once all that it awaited has been entered. It may go on from the polls
 * before it. */
static struct period transfer_of(const struct run *run, const struct rank_run *rank,
                                 const struct link_list *links)
{
    int64_t row = links->row;
    struct period call = threads_held(run, rank, (struct call_ref){COL_MPI_START, row});
    if (run_follows_polls(run, rank, row) && call.start_ns < call.end_ns)
        call.start_ns = threads_held(run, rank, (struct call_ref){COL_MPI_START, row - 1}).start_ns;
    for (int64_t i = 0; i < links->count; i++) {
        int64_t ns = link_time(run, link_list_at(links, i));
        call.start_ns = ns <= call.end_ns ? max64(call.start_ns, ns) : call.start_ns;
    }
    return call;
}

static void find_stalled_transfers(const struct delay_search *search, int64_t number)
{
    const struct run *run = search->run;
    const struct rank_run *rank = &run->ranks[number];
    const struct delay *all = search->all.items;
    struct link_list links = {0};
    for (int64_t row = rank->mpi.first; row < rank->mpi.end; row++) {
        link_list_move(&links, run->links, row);
        if (!links.count)
            continue;
        struct period call = transfer_of(run, rank, &links);
        for (size_t i = VEC_FIRST_AFTER(&search->all, end_ns, call.start_ns);
             i < search->all.count && all[i].end_ns <= call.end_ns; i++)
            if (all[i].rank != number && was_stalled(run, &links, call.end_ns, &all[i]))
                VEC_PUSH(&search->ranks[number].host,
                         (struct period){max64(all[i].start_ns, call.start_ns), all[i].end_ns});
    }
}

/* What a measurement on a shared GPU stalled */

/* The measurements on the GPUs that the rank uses, its own among them. */
static struct periods measurements_beside(const struct delay_search *search,
                                          const struct rank_run *rank)
{
    struct periods periods = {0};
    struct map seen = {0};
    struct rows left[WORK_KINDS] = {rank->work[WORK_KERNEL], rank->work[WORK_COPY]};
    for (int64_t work; (work = work_next(search->run, left)) >= 0;) {
        int64_t device = WORK_GET(search->run, work, device);
        if (device >= 0 && search->measuring[device].count && !(*map_at(&seen, device, 0))++)
            VEC_EACH (&search->measuring[device], period)
                VEC_PUSH(&periods, *period);
    }
    map_free(&seen);
    periods_tidy(&periods);
    return periods;
}

static void find_stalled_calls(const struct run *run, const struct rank_run *rank,
                               const struct periods *measuring, struct periods *host)
{
    for (int64_t row = rank->cuda.first; row < rank->cuda.end; row++) {
        if (run_get(run, COL_CUDA_DURATION, row) < LONG_CUDA_CALL_NS ||
            run_is_leisurely_polling(run, row))
            continue;
        struct period call = threads_held(run, rank, (struct call_ref){COL_CUDA_START, row});
        for (size_t i = VEC_FIRST_AFTER(measuring, end_ns, call.start_ns);
             i < measuring->count && measuring->items[i].start_ns < call.end_ns; i++)
            VEC_PUSH(host, (struct period){max64(call.start_ns, measuring->items[i].start_ns),
                                           min64(call.end_ns, measuring->items[i].end_ns)});
    }
}

/* Work may also have run on beside the measurement, so it keeps the time that its namesakes take
 * when left alone. With none to go by, it stood still if it outlasted the measurement. */
static void find_stretched_work(const struct run *run, const struct rank_run *rank,
                                const struct periods *measuring, struct map *stretched)
{
    struct map usual_ns = {0}, counts = {0};
    VEC(int64_t) overlapping = {0};
    struct rows left[WORK_KINDS] = {rank->work[WORK_KERNEL], rank->work[WORK_COPY]};
    for (int64_t work; (work = work_next(run, left)) >= 0;) {
        struct period period = work_period(run, work);
        if (periods_overlap(measuring, period)) {
            VEC_PUSH(&overlapping, work);
            continue;
        }
        *map_at(&usual_ns, WORK_GET(run, work, name), 0) += period.end_ns - period.start_ns;
        ++*map_at(&counts, WORK_GET(run, work, name), 0);
    }
    VEC_EACH (&overlapping, work) {
        struct period period = work_period(run, *work);
        int64_t name = WORK_GET(run, *work, name), count = *map_at(&counts, name, 0);
        int64_t ns = periods_overlap(measuring, period);
        if (count)
            ns = min64(ns, period.end_ns - period.start_ns - *map_at(&usual_ns, name, 0) / count);
        else if (periods_overlap(measuring, (struct period){period.end_ns - 1, period.end_ns}))
            ns = 0;
        if (ns > 0)
            map_at(stretched, *work, ns);
    }
    map_free(&usual_ns);
    map_free(&counts);
    VEC_FREE(&overlapping);
}

static void find_on_ranks(void *context, struct rows ranks)
{
    const struct delay_search *search = context;
    const struct run *run = search->run;
    for (int64_t number = ranks.first; number < ranks.end; number++) {
        const struct rank_run *rank = &run->ranks[number];
        struct rank_delays *own = &search->ranks[number];
        struct periods measuring = measurements_beside(search, rank);
        find_stalled_transfers(search, number);
        if (measuring.count) {
            find_stalled_calls(run, rank, &measuring, &own->host);
            find_stretched_work(run, rank, &measuring, &own->stretched_work);
        }
        VEC_EACH (&measuring, period)
            VEC_PUSH(&own->queue, *period);
        periods_tidy(&own->host);
        periods_tidy(&own->queue);
        VEC_FREE(&measuring);
    }
}

struct rank_delays *delays_find(const struct run *run)
{
    int64_t devices = timeline_rows(run->timeline, TABLE_DEVICES);
    struct delay_search search = {run, memory_zeroed(run->rank_count, sizeof *search.ranks),
                                  .measuring = memory_zeroed(devices + 1, sizeof(struct periods))};
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        list_delays(&search, rank);
    VEC_SORT(&search.all, compare_delays);
    pool_for(run->rank_count, 1, find_on_ranks, &search);
    for (int64_t device = 0; device < devices; device++)
        VEC_FREE(&search.measuring[device]);
    free(search.measuring);
    VEC_FREE(&search.all);
    return search.ranks;
}

void delays_free(const struct run *run, struct rank_delays *delays)
{
    for (struct rank_delays *own = delays; own < delays + run->rank_count; own++) {
        VEC_FREE(&own->host);
        VEC_FREE(&own->queue);
        map_free(&own->stretched_work);
    }
    free(delays);
}
