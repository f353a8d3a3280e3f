#include "analysis/model/trail.h"

#include "analysis/model/nccl.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"

static struct period_cursor period_cursor_of(const struct packed *starts,
                                             const struct packed *durations, struct rows rows)
{
    return (struct period_cursor){starts, durations, rows.first, rows.end, rows.end};
}

static struct period_cursor period_cursor_of_spans(const struct spans *spans)
{
    return period_cursor_of(&spans->start, &spans->duration, (struct rows){0, spans->start.count});
}

static inline void period_cursor_move(struct period_cursor *cursor, int64_t at)
{
    cursor->at = at;
    cursor->period = (struct period){INT64_MIN, INT64_MIN};
    if (at < cursor->first)
        return;
    cursor->period.start_ns = packed_get(cursor->starts, at);
    cursor->period.end_ns = cursor->period.start_ns + packed_get(cursor->durations, at);
}

static inline void period_cursor_seek(struct period_cursor *cursor, int64_t ns)
{
    period_cursor_move(cursor, cursor->first == cursor->end
                                   ? cursor->first - 1
                                   : packed_last_below(cursor->starts, cursor->first, cursor->end,
                                                       ns, cursor->at));
}

/* Whether the cursor's period holds the moment before `ns`. If not, raises the floor to its end. */
static inline bool period_cursor_holds(struct period_cursor *cursor, int64_t ns, int64_t *floor_ns)
{
    while (cursor->period.start_ns >= ns)
        period_cursor_move(cursor, cursor->at - 1);
    bool holds = cursor->period.end_ns >= ns;
    *floor_ns = max64(*floor_ns, holds ? cursor->period.start_ns : cursor->period.end_ns);
    return holds;
}

struct trail trail_start(const struct run *run, int64_t rank, bool to_launch)
{
    const struct rank_run *own = &run->ranks[rank];
    return (struct trail){.run = run,
                          .rank = rank,
                          .to_launch = to_launch,
                          .work = -1,
                          .waits = period_cursor_of_spans(&own->waits),
                          .calls = period_cursor_of(&run->columns[COL_MPI_START],
                                                    &run->columns[COL_MPI_DURATION], own->mpi),
                          .stalls = period_cursor_of_spans(&own->stalls),
                          .ranges = period_cursor_of_spans(&own->innermost)};
}

void trail_seek(struct trail *trail, int64_t ns)
{
    trail->now_ns = trail->sought_ns = ns;
    trail->work = -1;
    period_cursor_seek(&trail->waits, ns);
    period_cursor_seek(&trail->calls, ns);
    period_cursor_seek(&trail->stalls, ns);
    period_cursor_seek(&trail->ranges, ns);
}

void trail_enter_gpu(struct trail *trail, int64_t work)
{
    trail->work = work;
    trail->work_floor_ns = INT64_MIN;
}

static inline struct segment take(struct trail *trail, int64_t start_ns, enum activity_kind kind,
                                  int64_t subject, int64_t item)
{
    struct segment segment = {trail->rank, start_ns, trail->now_ns, activity_of(kind, subject),
                              item};
    trail->now_ns = start_ns;
    return segment;
}

/* A kernel of NCCL's first waits for its partners, and then does its work. */
static struct segment step_in_work(struct trail *trail, int64_t work, int64_t floor_ns)
{
    const struct run *run = trail->run;
    const struct rank_run *rank = &run->ranks[trail->rank];
    int64_t name = WORK_GET(run, work, name);
    if (work_kind(work) == WORK_COPY)
        return take(trail, floor_ns, ACTIVITY_COPY, name, work);
    int64_t wait = run->string_traits[name] & IS_NCCL ? nccl_wait_of(rank, work_row(work)) : -1;
    int64_t waited_ns = wait < 0 ? INT64_MIN : waits_at(rank, wait).end_ns;
    if (waited_ns > trail->sought_ns)
        waited_ns = INT64_MIN;
    return trail->now_ns <= waited_ns
               ? take(trail, floor_ns, ACTIVITY_WAIT, 0, wait)
               : take(trail, max64(floor_ns, waited_ns), ACTIVITY_KERNEL, name, work);
}

/* May give an empty segment, as it moves on to earlier work or back to the host. */
static struct segment step_on_gpu(struct trail *trail, int64_t floor_ns)
{
    const struct run *run = trail->run;
    const struct rank_run *rank = &run->ranks[trail->rank];
    int64_t work = trail->work;
    struct period period = work_period(run, work);
    floor_ns = max64(floor_ns, trail->work_floor_ns);
    if (trail->now_ns > period.start_ns)
        return step_in_work(trail, work, max64(floor_ns, period.start_ns));
    int64_t launch = work_launch(run, rank, work), after = work_after(run, rank, work);
    int64_t ready_ns = launch < 0 ? INT64_MIN : run_get(run, COL_CUDA_START, launch);
    trail->work = after >= 0 && work_period(run, after).end_ns > ready_ns ? after : -1;
    if (trail->work >= 0)
        ready_ns = work_period(run, after).end_ns;
    else if (launch < 0)
        ready_ns = trail->now_ns;
    return take(trail, max64(floor_ns, min64(ready_ns, trail->now_ns)), ACTIVITY_GPU_GAP, 0, -1);
}

static void leave_gpu(struct trail *trail)
{
    trail->work = -1;
    trail->sought_ns = trail->now_ns;
    while (trail->stalls.period.end_ns > trail->now_ns)
        period_cursor_move(&trail->stalls, trail->stalls.at - 1);
}

/* A run of polls is host time if it is mostly spent between them. */
static bool is_mostly_mpi(const struct trail *trail)
{
    struct period call = trail->calls.period;
    return 2 * run_get(trail->run, COL_MPI_BETWEEN, trail->calls.at) <= call.end_ns - call.start_ns;
}

static inline struct segment step_on_host(struct trail *trail, int64_t floor_ns)
{
    const struct run *run = trail->run;
    const struct rank_run *rank = &run->ranks[trail->rank];
    int64_t now_ns = trail->now_ns;
    while (trail->waits.period.end_ns > trail->sought_ns)
        period_cursor_move(&trail->waits, trail->waits.at - 1);
    if (period_cursor_holds(&trail->waits, now_ns, &floor_ns))
        return take(trail, floor_ns, ACTIVITY_WAIT, 0, trail->waits.at);
    if (period_cursor_holds(&trail->calls, now_ns, &floor_ns) && is_mostly_mpi(trail))
        return take(trail, floor_ns, ACTIVITY_MPI, run_point(run, trail->calls.at)->name, -1);
    if (period_cursor_holds(&trail->stalls, now_ns, &floor_ns)) {
        trail->work = packed_get(&rank->stalls.value, trail->stalls.at);
        trail->work_floor_ns = trail->to_launch ? INT64_MIN : trail->stalls.period.start_ns;
        period_cursor_move(&trail->stalls, trail->stalls.at - 1);
        return take(trail, now_ns, ACTIVITY_GPU_GAP, 0, -1);
    }
    if (period_cursor_holds(&trail->ranges, now_ns, &floor_ns))
        return take(trail, floor_ns, ACTIVITY_RANGE,
                    packed_get(&rank->innermost.value, trail->ranges.at), -1);
    if (trail->calls.at + 1 < trail->calls.end)
        return take(trail, floor_ns, ACTIVITY_LEAD_IN,
                    packed_get(&run->mpi_points, trail->calls.at + 1), -1);
    return take(trail, floor_ns, ACTIVITY_HOST, 0, -1);
}

struct segment trail_step(struct trail *trail, int64_t floor_ns)
{
    for (;;) {
        bool on_gpu = trail->work >= 0;
        struct segment segment =
            on_gpu ? step_on_gpu(trail, floor_ns) : step_on_host(trail, floor_ns);
        if (on_gpu && (trail->work < 0 || trail->now_ns <= trail->work_floor_ns))
            leave_gpu(trail);
        if (segment.start_ns < segment.end_ns)
            return segment;
    }
}

int64_t activity_limit(const struct run *run)
{
    return ACTIVITY_KINDS * max64(timeline_string_count(run->timeline), (int64_t)run->points.count);
}

const char *activity_kind_name(int64_t activity)
{
    static const char *const names[] = {"wait",  "mpi",     "kernel", "copy",
                                        "range", "gpu_gap", "host",   "host"};
    return names[activity_kind(activity)];
}

static char *lead_in_name(const struct run *run, const struct point *point)
{
    const char *site = timeline_string(run->timeline, point->site);
    return memory_format("code before %s%s%s", timeline_string(run->timeline, point->name),
                         *site ? " in " : "", site);
}

char *activity_name(const struct run *run, int64_t activity)
{
    const char *subject = timeline_string(run->timeline, activity_subject(activity));
    switch (activity_kind(activity)) {
    case ACTIVITY_WAIT:
        return memory_copy_text("waiting");
    case ACTIVITY_COPY:
        return memory_format(strcmp(subject, "memset") ? "memcpy %s" : "%s", subject);
    case ACTIVITY_GPU_GAP:
        return memory_copy_text("GPU launch and queueing");
    case ACTIVITY_LEAD_IN:
        return lead_in_name(run, &run->points.items[activity_subject(activity)]);
    case ACTIVITY_HOST:
        return memory_copy_text("host code");
    default:
        return memory_copy_text(subject);
    }
}
