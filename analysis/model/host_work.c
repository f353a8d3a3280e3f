#include "analysis/model/host_work.h"

#include "analysis/model/threads.h"

struct host_walk host_work_start(const struct run *run, const struct change *change, int64_t rank)
{
    const struct packed *starts = &run->ranks[rank].innermost.start;
    int64_t range = change->host && starts->count
                        ? packed_last_below(starts, 0, starts->count, run->window.start_ns, 0)
                        : 0;
    return (struct host_walk){run, change, rank, max64(0, range), -1};
}

void host_work_enter_cuda(struct host_walk *walk, int64_t row, int64_t blocked_until_ns,
                          bool is_dropped)
{
    const struct rank_run *rank = &walk->run->ranks[walk->rank];
    struct call_ref call = {COL_CUDA_START, row};
    if (!threads_call_holds(rank, call) || run_is_leisurely_polling(walk->run, row))
        return;
    walk->cuda = row;
    walk->held = threads_held(walk->run, rank, call);
    if (is_dropped)
        walk->dropped = walk->held;
    else if (blocked_until_ns > max64(walk->held.start_ns, walk->blocked.end_ns))
        walk->blocked = (struct period){walk->held.start_ns, blocked_until_ns};
}

/* Names the stretch, and cuts it short where the name changes. */
static void name_stretch(struct host_walk *walk, struct host_stretch *stretch)
{
    const struct spans *ranges = &walk->run->ranks[walk->rank].innermost;
    struct period *period = &stretch->period;
    for (; walk->range < ranges->start.count; walk->range++) {
        int64_t start_ns = packed_get(&ranges->start, walk->range);
        if (start_ns > period->start_ns) {
            period->end_ns = min64(period->end_ns, start_ns);
            break;
        }
        int64_t end_ns = start_ns + packed_get(&ranges->duration, walk->range);
        if (end_ns > period->start_ns) {
            period->end_ns = min64(period->end_ns, end_ns);
            stretch->activity =
                activity_of(ACTIVITY_RANGE, packed_get(&ranges->value, walk->range));
            return;
        }
    }
    stretch->activity =
        stretch->next_call < 0
            ? activity_of(ACTIVITY_HOST, 0)
            : activity_of(ACTIVITY_LEAD_IN, packed_get(&walk->run->mpi_points, stretch->next_call));
}

/* Whether the period begins inside the other. It is cut short where that ceases to be so, or not.
 */
static bool cut_at(struct period *period, struct period other)
{
    if (period->start_ns >= other.end_ns)
        return false;
    bool is_inside = period->start_ns >= other.start_ns;
    period->end_ns = min64(period->end_ns, is_inside ? other.end_ns : other.start_ns);
    return is_inside;
}

/* The factor of the first stretch of its period, to which it is cut. */
static double first_factor(struct host_walk *walk, struct host_stretch *stretch)
{
    if (cut_at(&stretch->period, walk->blocked))
        return 1;
    if (cut_at(&stretch->period, walk->dropped))
        return 0;
    if (cut_at(&stretch->period, walk->held))
        stretch->cuda = walk->cuda;
    if (!walk->change->host)
        return 1;
    name_stretch(walk, stretch);
    return walk->change->host(walk->change->context, stretch);
}

int64_t host_work_saving_ns(struct host_walk *walk, struct period period, int64_t next_call)
{
    if (next_call >= walk->run->ranks[walk->rank].mpi.end)
        next_call = -1;
    int64_t saving_ns = 0;
    while (period.start_ns < period.end_ns) {
        struct host_stretch stretch = {walk->rank, period, .next_call = next_call, .cuda = -1};
        double factor = first_factor(walk, &stretch);
        int64_t ns = stretch.period.end_ns - period.start_ns;
        saving_ns += ns - scaled_ns(ns, factor);
        period.start_ns = stretch.period.end_ns;
    }
    return saving_ns;
}
