/* A GPU runs one process's work at a time. It goes over to another when the first has nothing left,
 * or after a time slice, and each switch takes about 0.14 ms on an H200. That shows in three ways:
 *
 * - Work that is ready starts late, after another rank's work and a switch.
 * - A kernel that is preempted seems to last through the others' turns.
 * - An MPI call lasts longer, because the copies that it makes start late.
 *
 * Under MPS kernels of different ranks really run side by side. Then they do not take turns, and
 * nothing is taken out. */
#include "analysis/measure/gpu_turns.h"

#include <math.h>

#include "analysis/model/change.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"
#include "engine/heap.h"

enum {
    TIME_SLICE_NS = 2000000,
    LONGEST_SWITCH_NS = 300000,
    SIDE_BY_SIDE_NS = 100000, /* no turn is cut short this soon */
    SIDE_BY_SIDE_PART = 10,   /* of the turns, that must begin so for it to be MPS */
    LAUNCH_NS = 8000,         /* from a launch to the start, on an idle GPU */
    FOLLOW_NS = 1500,         /* from the end of work to the start of the next in its stream */
    NCCL_LATENCY_NS = 20000,
    MOST_RUNNING = 256,
};

/* A rank's work follows another rank's. */
struct gpu_turn {
    int64_t start_ns, work;
    int64_t others_end_ns; /* the last end of their work so far */
};

struct sharer {
    int64_t rank;
    struct rows left[WORK_KINDS];
    int64_t work;
    VEC(struct gpu_turn) turns;
    int64_t end_ns;  /* of its work so far */
    int64_t running; /* how many of its kernels are */
};

struct running_kernel {
    struct sharer *sharer;
    int64_t work;
    struct period period;
    double lost_ns;
    int64_t most_ranks; /* that had kernels running beside it, its own included */
};

struct held_work {
    int64_t ns, rank, start_ns;
};

struct shared_device {
    int64_t device;
    VEC(struct sharer) sharers; /* by rank */
    int64_t turns, side_by_side;
    struct map kept_ns;      /* by work: what is left of a kernel that was preempted */
    struct periods mpi_held; /* in which work that MPI launched was held up */
    VEC(struct held_work) held;
    int64_t held_ns;

    /* While its work is followed. */
    VEC(struct running_kernel) running; /* by their starts */
    int64_t running_ranks, now_ns;
};

struct turn_plan {
    const struct run *run;
    VEC(struct shared_device) devices;
    struct map by_device, by_rank; /* places in `devices` */
    int64_t *kernel_ns;            /* by rank, without what was lost */
};

/* Kernels that were preempted */

/* The time that `work` callbacks scale. */
static int64_t own_time_ns(const struct run *run, int64_t rank, int64_t work)
{
    struct period period = work_period(run, work);
    int64_t wait = work_is_nccl(run, work) ? nccl_wait_of(&run->ranks[rank], work_row(work)) : -1;
    return period.end_ns - (wait < 0
                                ? period.start_ns
                                : max64(period.start_ns, waits_at(&run->ranks[rank], wait).end_ns));
}

/* NCCL's kernel spins out its time slice whenever it needs a partner that does not have the GPU. */
static void end_kernel(struct turn_plan *plan, struct shared_device *device,
                       const struct running_kernel *kernel)
{
    int64_t rank = kernel->sharer->rank, ns = own_time_ns(plan->run, rank, kernel->work);
    int64_t kept_ns = ns - llround(kernel->lost_ns);
    if (!work_is_nccl(plan->run, kernel->work))
        plan->kernel_ns[rank] -= ns - kept_ns;
    else if (kernel->lost_ns > 0)
        kept_ns = max64(min64(ns, NCCL_LATENCY_NS), ns / kernel->most_ranks - TIME_SLICE_NS);
    device->running_ranks -= !--kernel->sharer->running;
    if (kept_ns >= ns)
        return;
    map_at(&device->kept_ns, kernel->work, max64(0, kept_ns));
    VEC_PUSH(&device->held, (struct held_work){ns - kept_ns, rank, kernel->period.end_ns - ns});
}

/* A kernel that is shorter than a time slice has had the GPU to itself. Longer ones share it. */
static void share_out(struct shared_device *device, int64_t ns)
{
    const struct running_kernel *newest = &device->running.items[device->running.count - 1];
    bool is_whole = newest->period.end_ns - newest->period.start_ns < TIME_SLICE_NS;
    VEC_EACH (&device->running, kernel) {
        double lost =
            is_whole ? kernel->sharer != newest->sharer : 1 - 1 / (double)device->running_ranks;
        kernel->lost_ns += lost * (double)ns;
        kernel->most_ranks = max64(kernel->most_ranks, device->running_ranks);
    }
}

static void run_until(struct turn_plan *plan, struct shared_device *device, int64_t until_ns)
{
    while (device->running.count && device->now_ns < until_ns) {
        int64_t ns = until_ns;
        VEC_EACH (&device->running, kernel)
            ns = min64(ns, kernel->period.end_ns);
        if (device->running_ranks > 1 && ns > device->now_ns)
            share_out(device, ns - device->now_ns);
        device->now_ns = max64(device->now_ns, ns);
        size_t kept = 0;
        VEC_EACH (&device->running, kernel)
            if (kernel->period.end_ns > ns)
                device->running.items[kept++] = *kernel;
            else
                end_kernel(plan, device, kernel);
        device->running.count = kept;
    }
    device->now_ns = until_ns;
}

static void start_kernel(struct turn_plan *plan, struct shared_device *device,
                         struct sharer *sharer, struct period period)
{
    run_until(plan, device, period.start_ns);
    const struct running_kernel *newest =
        device->running.count ? &device->running.items[device->running.count - 1] : NULL;
    device->side_by_side += newest && newest->sharer != sharer &&
                            period.start_ns - newest->period.start_ns < SIDE_BY_SIDE_NS;
    if (device->running.count == MOST_RUNNING)
        return;
    device->running_ranks += !sharer->running++;
    VEC_PUSH(&device->running, (struct running_kernel){sharer, sharer->work, period});
}

/* Work that started late */

/* How much of its time in the queue, which ended at `start_ns`, was due to other ranks. */
static int64_t held_ns(const struct sharer *sharer, struct queueing queueing, int64_t start_ns)
{
    size_t after = VEC_FIRST_AFTER(&sharer->turns, start_ns, start_ns);
    if (!after)
        return 0;
    const struct gpu_turn *turn = &sharer->turns.items[after - 1];
    int64_t behind_ns = min64(turn->others_end_ns, start_ns) - (start_ns - queueing.ns);
    if (turn->work != queueing.work && behind_ns <= 0 && turn->start_ns <= start_ns - queueing.ns)
        return 0;
    int64_t usual_ns = max64(FOLLOW_NS, LAUNCH_NS - queueing.ahead_ns);
    return clamp64(queueing.ns - usual_ns, 0, max64(0, behind_ns) + LONGEST_SWITCH_NS);
}

static void note_queueing(const struct run *run, struct shared_device *device,
                          const struct sharer *sharer, int64_t start_ns)
{
    const struct rank_run *rank = &run->ranks[sharer->rank];
    int64_t launch = work_launch(run, rank, sharer->work),
            after = work_after(run, rank, sharer->work);
    if (launch < 0)
        return;
    int64_t ready_ns = max64(run_get(run, COL_CUDA_START, launch),
                             after < 0 ? INT64_MIN : work_period(run, after).end_ns);
    int64_t ns = held_ns(sharer, (struct queueing){sharer->rank, sharer->work, start_ns - ready_ns},
                         start_ns);
    if (ns && work_is_mpis(run, rank, sharer->work))
        VEC_PUSH(&device->mpi_held, (struct period){start_ns - ns, start_ns});
    if (ns)
        VEC_PUSH(&device->held, (struct held_work){ns, sharer->rank, start_ns - ns});
}

static void begin_turn(struct shared_device *device, struct sharer *sharer, int64_t start_ns)
{
    struct gpu_turn turn = {start_ns, sharer->work, INT64_MIN};
    VEC_EACH (&device->sharers, other)
        if (other != sharer)
            turn.others_end_ns = max64(turn.others_end_ns, other->end_ns);
    VEC_PUSH(&sharer->turns, turn);
    device->turns++;
}

/* Following a GPU's work */

static void queue_next(const struct run *run, struct shared_device *device, struct sharer *sharer,
                       struct heap *queue)
{
    do
        sharer->work = work_next(run, sharer->left);
    while (sharer->work >= 0 && WORK_GET(run, sharer->work, device) != device->device);
    if (sharer->work >= 0)
        heap_push(queue, work_period(run, sharer->work).start_ns, sharer - device->sharers.items);
}

static void follow_work(struct turn_plan *plan, struct shared_device *device)
{
    const struct run *run = plan->run;
    struct heap queue = {0};
    VEC_EACH (&device->sharers, sharer)
        queue_next(run, device, sharer, &queue);
    for (const struct sharer *last = NULL; queue.count;) {
        struct sharer *sharer = &device->sharers.items[heap_pop(&queue).value];
        struct period period = work_period(run, sharer->work);
        if (last && last != sharer)
            begin_turn(device, sharer, period.start_ns);
        note_queueing(run, device, sharer, period.start_ns);
        if (work_kind(sharer->work) == WORK_KERNEL)
            start_kernel(plan, device, sharer, period);
        sharer->end_ns = max64(sharer->end_ns, period.end_ns);
        last = sharer;
        queue_next(run, device, sharer, &queue);
    }
    run_until(plan, device, INT64_MAX);
    periods_tidy(&device->mpi_held);
    VEC_EACH (&device->held, held)
        device->held_ns += held->ns;
    VEC_FREE(&queue);
}

static struct shared_device *device_at(struct turn_plan *plan, int64_t number)
{
    size_t place = *map_at(&plan->by_device, number, (int64_t)plan->devices.count);
    if (place == plan->devices.count)
        VEC_PUSH(&plan->devices, (struct shared_device){number, .now_ns = INT64_MIN});
    return &plan->devices.items[place];
}

static void add_rank(struct turn_plan *plan, int64_t rank)
{
    const struct run *run = plan->run;
    struct sharer sharer = {rank, .end_ns = INT64_MIN};
    for (int kind = 0; kind < WORK_KINDS; kind++)
        sharer.left[kind] = run_rows_within(run, work_columns[kind].start,
                                            run->ranks[rank].work[kind], run->window);
    struct rows left[WORK_KINDS] = {sharer.left[WORK_KERNEL], sharer.left[WORK_COPY]};
    for (int64_t work, last = -1; (work = work_next(run, left)) >= 0;) {
        struct period period = work_period(run, work);
        if (work_kind(work) == WORK_KERNEL && !work_is_nccl(run, work))
            plan->kernel_ns[rank] += period.end_ns - period.start_ns;
        if (WORK_GET(run, work, device) == last || (last = WORK_GET(run, work, device)) < 0)
            continue;
        struct shared_device *device = device_at(plan, last);
        if (!device->sharers.count || device->sharers.items[device->sharers.count - 1].rank != rank)
            VEC_PUSH(&device->sharers, sharer);
    }
}

static bool takes_turns(const struct shared_device *device)
{
    return device->held_ns > 0 && device->side_by_side * SIDE_BY_SIDE_PART <= device->turns;
}

/* The change */

static const struct shared_device *device_of(const struct turn_plan *plan, int64_t work)
{
    const int64_t *place = map_find(&plan->by_device, WORK_GET(plan->run, work, device));
    return place && takes_turns(&plan->devices.items[*place]) ? &plan->devices.items[*place] : NULL;
}

static double work_factor(void *context, int64_t rank, int64_t work)
{
    const struct turn_plan *plan = context;
    const struct shared_device *device = device_of(plan, work);
    const int64_t *kept_ns = device ? map_find(&device->kept_ns, work) : NULL;
    return kept_ns ? ratio_of((double)*kept_ns, (double)own_time_ns(plan->run, rank, work)) : 1;
}

static double queueing_factor(void *context, const struct queueing *queueing)
{
    const struct turn_plan *plan = context;
    const struct shared_device *device = device_of(plan, queueing->work);
    size_t at = device ? VEC_FIRST_FROM(&device->sharers, rank, queueing->rank) : 0;
    if (!device || at == device->sharers.count)
        return 1;
    int64_t start_ns = work_period(plan->run, queueing->work).start_ns;
    return 1 -
           (double)held_ns(&device->sharers.items[at], *queueing, start_ns) / (double)queueing->ns;
}

static double call_factor(void *context, int64_t rank, int64_t row, int64_t own_ns)
{
    const struct turn_plan *plan = context;
    const int64_t *place = map_find(&plan->by_rank, rank);
    if (!place || own_ns <= 0)
        return 1;
    int64_t end_ns = run_period(plan->run, COL_MPI_START, row).end_ns;
    return 1 - (double)periods_overlap(&plan->devices.items[*place].mpi_held,
                                       (struct period){end_ns - own_ns, end_ns}) /
                   (double)own_ns;
}

/* The result */

static int compare_held(const void *left, const void *right)
{
    const struct held_work *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(a->ns, b->ns) : COMPARE(a->start_ns, b->start_ns);
}

/* Half of the delay is in shorter ones than the typical. */
static void describe_device(struct results *results, struct shared_device *device,
                            struct gpu_turns *turns)
{
    struct rank_list ranks = {0};
    VEC_EACH (&device->sharers, sharer)
        VEC_PUSH(&ranks, (int)sharer->rank);
    turns->device = device->device;
    turns->turns = device->turns;
    turns->ranks = results_rank_list(results, ranks.items, ranks.count);
    VEC_FREE(&ranks);
    VEC_SORT(&device->held, compare_held);
    const struct held_work *held = device->held.items, *last = held + device->held.count - 1;
    for (int64_t ns = held->ns; held < last && 2 * ns < device->held_ns; ns += held->ns)
        held++;
    turns->rank = held->rank;
    turns->typical = (struct period){held->start_ns, held->start_ns + held->ns};
}

static void free_plan(struct turn_plan *plan)
{
    VEC_EACH (&plan->devices, device) {
        VEC_EACH (&device->sharers, sharer)
            VEC_FREE(&sharer->turns);
        VEC_FREE(&device->sharers);
        VEC_FREE(&device->mpi_held);
        VEC_FREE(&device->held);
        VEC_FREE(&device->running);
        map_free(&device->kept_ns);
    }
    VEC_FREE(&plan->devices);
    map_free(&plan->by_device);
    map_free(&plan->by_rank);
}

struct gpu_turns gpu_turns_find(struct results *results)
{
    const struct run *run = results->run;
    struct gpu_turns turns = {.kernel_ns = memory_zeroed(run->rank_count + 1, sizeof(int64_t))};
    struct turn_plan plan = {run, .kernel_ns = turns.kernel_ns};
    struct rank_list ranks = {0};
    struct shared_device *worst = NULL;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        add_rank(&plan, rank);
    VEC_EACH (&plan.devices, device) {
        if (device->sharers.count > 1)
            follow_work(&plan, device);
        if (!takes_turns(device))
            continue;
        turns.device_count++;
        worst = worst && worst->held_ns >= device->held_ns ? worst : device;
        VEC_EACH (&device->sharers, sharer) {
            VEC_PUSH(&ranks, (int)sharer->rank);
            map_at(&plan.by_rank, sharer->rank, device - plan.devices.items);
        }
    }
    if (worst) {
        turns.saving_ns =
            change_saving_ns(run, &(struct change){&plan, .call = call_factor, .work = work_factor,
                                                   .queueing = queueing_factor});
        rank_list_tidy(&ranks);
        turns.all_ranks = results_rank_list(results, ranks.items, ranks.count);
        describe_device(results, worst, &turns);
    }
    VEC_FREE(&ranks);
    free_plan(&plan);
    return turns;
}
