#include "analysis/model/balance.h"

#include <math.h>
#include <stdatomic.h>

#include "analysis/model/slices.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

/* One rank's time in one activity, or all ranks'; and what becomes of it. */
struct activity_load {
    int64_t activity;
    double ns, count; /* of all ranks: the mean time, and the most instances of any */
    double factor;
};

struct activity_loads {
    VEC(struct activity_load) list;
    struct map places; /* by activity */
};

struct balance_plan {
    const struct run *run;
    bool is_exact;
    struct activity_loads *ranks;
    struct activity_loads *seen; /* while planning: the host's, for each worker and rank */
    struct activity_loads all;
    double mean_ns[2]; /* the sums of all means, on the host and on the GPU */
};

static struct activity_load *load_at(struct activity_loads *loads, int64_t activity)
{
    size_t place = *map_at(&loads->places, activity, (int64_t)loads->list.count);
    if (place == loads->list.count)
        VEC_PUSH(&loads->list, (struct activity_load){activity, .factor = 1});
    return &loads->list.items[place];
}

static void load_add(struct activity_loads *loads, int64_t activity, double ns, double count)
{
    struct activity_load *load = load_at(loads, activity);
    load->ns += ns;
    load->count += count;
}

static void loads_free(struct activity_loads *loads)
{
    VEC_FREE(&loads->list);
    map_free(&loads->places);
}

static int64_t work_activity(const struct run *run, int64_t work)
{
    return activity_of(work_kind(work) == WORK_KERNEL ? ACTIVITY_KERNEL : ACTIVITY_COPY,
                       WORK_GET(run, work, name));
}

static bool is_on_gpu(const struct activity_load *load)
{
    enum activity_kind kind = activity_kind(load->activity);
    return kind == ACTIVITY_KERNEL || kind == ACTIVITY_COPY;
}

/* Adding up */

static double see_stretch(void *context, const struct host_stretch *stretch)
{
    struct balance_plan *balance = context;
    if (balance->run->ranks[stretch->rank].selected)
        load_add(&balance->seen[pool_worker() * balance->run->rank_count + stretch->rank],
                 stretch->activity, (double)(stretch->period.end_ns - stretch->period.start_ns), 1);
    return 1;
}

static void add_work(const struct run *run, const struct rank_run *rank,
                     struct activity_loads *loads)
{
    struct rows left[WORK_KINDS] = {rank->work[WORK_KERNEL], rank->work[WORK_COPY]};
    for (int64_t work; (work = work_next(run, left)) >= 0;) {
        struct period period = work_period(run, work);
        int64_t ns = period_overlap(run->window, period.start_ns, period.end_ns);
        if (ns && !work_communicates(run, rank, work))
            load_add(loads, work_activity(run, work), (double)ns, 1);
    }
}

static int compare_loads(const void *a, const void *b)
{
    return COMPARE(((const struct activity_load *)a)->activity,
                   ((const struct activity_load *)b)->activity);
}

/* The order is then the same whichever threads saw what, and so are the sums. */
static void sort_loads(struct activity_loads *loads)
{
    VEC_SORT(&loads->list, compare_loads);
    VEC_EACH (&loads->list, load)
        *map_find(&loads->places, load->activity) = load - loads->list.items;
}

static void gather_ranks(void *context, struct rows ranks)
{
    struct balance_plan *balance = context;
    const struct run *run = balance->run;
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        for (int worker = 0; worker < pool_threads(); worker++) {
            struct activity_loads *seen = &balance->seen[worker * run->rank_count + rank];
            VEC_EACH (&seen->list, load)
                load_add(&balance->ranks[rank], load->activity, load->ns, load->count);
            loads_free(seen);
        }
        if (run->ranks[rank].selected)
            add_work(run, &run->ranks[rank], &balance->ranks[rank]);
        sort_loads(&balance->ranks[rank]);
    }
}

static void find_means(struct balance_plan *balance)
{
    const struct run *run = balance->run;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        VEC_EACH (&balance->ranks[rank].list, load) {
            struct activity_load *all = load_at(&balance->all, load->activity);
            double ns = load->ns / (double)run->selected_count;
            all->ns += ns;
            all->count = fmax(all->count, load->count);
            balance->mean_ns[is_on_gpu(load)] += ns;
        }
}

/* Planning */

static void plan_rank(struct balance_plan *balance, struct activity_loads *loads)
{
    double excess_ns[2] = {0}, owed_ns[2] = {balance->mean_ns[0], balance->mean_ns[1]};
    VEC_EACH (&loads->list, load) {
        const struct activity_load *all = load_at(&balance->all, load->activity);
        /* A few instances cannot stand for the many that another rank has. */
        if (2 * load->count > all->count || load->ns > all->ns)
            owed_ns[is_on_gpu(load)] -= all->ns;
        else
            owed_ns[is_on_gpu(load)] -= load->ns;
        excess_ns[is_on_gpu(load)] += fmax(0, load->ns - all->ns);
    }
    VEC_EACH (&loads->list, load) {
        double own_ns = load->ns - load_at(&balance->all, load->activity)->ns;
        bool side = is_on_gpu(load);
        if (own_ns > 0)
            load->factor = 1 - fmax(0, 1 - owed_ns[side] / excess_ns[side]) * own_ns / load->ns;
    }
}

struct balance_plan *balance_plan(const struct run *run, bool is_exact)
{
    struct balance_plan *balance = memory_zeroed(1, sizeof *balance);
    *balance = (struct balance_plan){
        run, is_exact, memory_zeroed(run->rank_count, sizeof *balance->ranks),
        memory_zeroed(run->rank_count * pool_threads(), sizeof *balance->seen)};
    slices_visit(run, &(struct change){balance, see_stretch, .is_exact = is_exact});
    pool_for(run->rank_count, 1, gather_ranks, balance);
    free(balance->seen);
    find_means(balance);
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        plan_rank(balance, &balance->ranks[rank]);
    return balance;
}

void balance_free(struct balance_plan *balance)
{
    if (!balance)
        return;
    for (int64_t rank = 0; rank < balance->run->rank_count; rank++)
        loads_free(&balance->ranks[rank]);
    loads_free(&balance->all);
    free(balance->ranks);
    free(balance);
}

/* The change */

static double factor_of(const struct activity_loads *loads, int64_t activity)
{
    const int64_t *place = map_find(&loads->places, activity);
    return place ? loads->list.items[*place].factor : 1;
}

static double balance_host(void *context, const struct host_stretch *stretch)
{
    const struct balance_plan *balance = context;
    return factor_of(&balance->ranks[stretch->rank], stretch->activity);
}

static double balance_work(void *context, int64_t rank, int64_t work)
{
    const struct balance_plan *balance = context;
    const struct run *run = balance->run;
    if (work_communicates(run, &run->ranks[rank], work))
        return 1;
    return factor_of(&balance->ranks[rank], work_activity(run, work));
}

struct change balance_change(struct balance_plan *balance)
{
    return (struct change){balance, balance_host, .work = balance_work,
                           .is_exact = balance->is_exact};
}

/* The bound */

struct waiting_sum {
    const struct run *run;
    _Atomic int64_t ns;
};

static int64_t mpi_waiting_ns(const struct run *run, const struct rank_run *rank)
{
    int64_t ns = 0;
    for (int64_t i = 0; i < waits_count(rank); i++) {
        struct wait wait = waits_at(rank, i);
        ns += min64(wait.ns, period_overlap(run->window, wait.start_ns, wait.end_ns));
    }
    return ns;
}

/* As far as the host was blocked by it. */
static int64_t nccl_waiting_ns(const struct run *run, int64_t number)
{
    const struct rank_run *rank = &run->ranks[number];
    struct backwalk backwalk = backwalk_start(run, number, false);
    int64_t ns = 0;
    for (int64_t i = 0; i < rank->stalls.start.count && rank->nccl_waits.count; i++) {
        int64_t start_ns = packed_get(&rank->stalls.start, i);
        int64_t end_ns =
            min64(start_ns + packed_get(&rank->stalls.duration, i), run->window.end_ns);
        start_ns = max64(start_ns, run->window.start_ns);
        for (backwalk_seek(&backwalk, end_ns); backwalk.now_ns > start_ns;) {
            struct segment segment = backwalk_step(&backwalk, start_ns);
            if (activity_kind(segment.activity) == ACTIVITY_WAIT &&
                segment.item >= waits_count(rank))
                ns += segment.end_ns - segment.start_ns;
        }
    }
    return ns;
}

static void add_waiting(void *context, struct rows ranks)
{
    struct waiting_sum *sum = context;
    const struct run *run = sum->run;
    for (int64_t rank = ranks.first; rank < ranks.end; rank++)
        if (run->ranks[rank].selected)
            sum->ns += mpi_waiting_ns(run, &run->ranks[rank]) + nccl_waiting_ns(run, rank);
}

int64_t balance_most_saving_ns(const struct run *run)
{
    struct waiting_sum sum = {run};
    pool_for(run->rank_count, 1, add_waiting, &sum);
    return sum.ns / run->selected_count;
}

int64_t change_balance_saving_ns(const struct run *run)
{
    struct balance_plan *balance = balance_plan(run, false);
    struct change change = balance_change(balance);
    int64_t ns = min64(change_saving_ns(run, &change), balance_most_saving_ns(run));
    balance_free(balance);
    return max64(0, ns);
}
