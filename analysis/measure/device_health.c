/* Which GPUs are slow at the same work, and what NVML saw of their clocks and power. The same work
 * is a kernel of the same name and grid. */
#include <math.h>

#include "analysis/measure/measure.h"
#include "analysis/model/work.h"
#include "base/hash.h"
#include "engine/pool.h"

#define SLOW 1.05

/* NVML's reasons, but for idleness and the like. */
static const struct {
    int64_t bits;
    const char *name;
} throttles[] = {
    {0x02, "clock setting"}, {0x04, "power cap"},   {0x08, "hardware slowdown"},
    {0x60, "heat"},          {0x80, "power brake"},
};

/* Launches of one shape on one device. */
struct launches {
    uint64_t shape;
    int64_t device, count, ns;
};

struct comparing {
    const struct run *run;
    struct map places;
    VEC(struct launches) launches;
};

struct health {
    double clock_sum, clock_count, power_sum, power_count;
    int64_t throttles;
    double usual_ns, slower_ns, slow_ns, slow_shapes;
};

static void add_launches(struct comparing *comparing, struct launches launches)
{
    size_t place = *map_at(&comparing->places, hash_mix(launches.shape, launches.device),
                           (int64_t)comparing->launches.count);
    if (place == comparing->launches.count)
        VEC_PUSH(&comparing->launches, (struct launches){launches.shape, launches.device});
    comparing->launches.items[place].count += launches.count;
    comparing->launches.items[place].ns += launches.ns;
}

static void gather_rank(struct comparing *own, const struct rank_run *rank, struct cursor grid[3])
{
    const struct run *run = own->run;
    for (int64_t row = rank->work[WORK_KERNEL].first; row < rank->work[WORK_KERNEL].end; row++) {
        struct period kernel = run_period(run, COL_KERNELS_START, row);
        struct launches launch = {run_get(run, COL_KERNELS_NAME, row),
                                  run_get(run, COL_KERNELS_DEVICE, row), 1,
                                  kernel.end_ns - kernel.start_ns};
        for (int axis = 0; axis < 3; axis++)
            launch.shape = hash_mix(launch.shape, cursor_at(&grid[axis], row));
        if (launch.device >= 0 && period_holds(run->window, kernel.start_ns, kernel.end_ns) &&
            !work_communicates(run, rank, work_of(WORK_KERNEL, row)))
            add_launches(own, launch);
    }
}

static void gather_ranks(void *context, struct rows ranks)
{
    struct comparing *all = context, own = {all->run};
    struct cursor grid[3];
    for (int axis = 0; axis < 3; axis++)
        grid[axis] = timeline_cursor(own.run->timeline, COL_KERNELS_GRID_X + axis);
    for (int64_t rank = ranks.first; rank < ranks.end; rank++)
        if (own.run->ranks[rank].selected)
            gather_rank(&own, &own.run->ranks[rank], grid);
    pool_lock();
    VEC_EACH (&own.launches, launches)
        add_launches(all, *launches);
    pool_unlock();
    for (int axis = 0; axis < 3; axis++)
        cursor_free(&grid[axis]);
    map_free(&own.places);
    VEC_FREE(&own.launches);
}

static double mean_ns(const struct launches *launches)
{
    return (double)launches->ns / (double)launches->count;
}

static int compare_launches(const void *left, const void *right)
{
    const struct launches *a = left, *b = right;
    return a->shape != b->shape ? COMPARE(a->shape, b->shape) : COMPARE(mean_ns(a), mean_ns(b));
}

/* `same` holds one shape on each of its devices, the quickest first. */
static void compare_shape(const struct launches *same, size_t count, struct health *healths)
{
    double median_ns = mean_ns(&same[(count - 1) / 2]);
    for (size_t i = 0; i < count && count > 1; i++) {
        struct health *health = &healths[same[i].device];
        double usual_ns = median_ns * (double)same[i].count;
        health->usual_ns += usual_ns;
        health->slower_ns += (double)same[i].ns - usual_ns;
        if ((double)same[i].ns > SLOW * usual_ns) {
            health->slow_shapes++;
            health->slow_ns += usual_ns;
        }
    }
}

static void compare_kernels(const struct run *run, struct health *healths)
{
    struct comparing comparing = {run};
    pool_for(run->rank_count, 1, gather_ranks, &comparing);
    VEC_SORT(&comparing.launches, compare_launches);
    const struct launches *launches = comparing.launches.items;
    for (size_t first = 0, end = 0; first < comparing.launches.count; first = end) {
        while (end < comparing.launches.count && launches[end].shape == launches[first].shape)
            end++;
        compare_shape(launches + first, end - first, healths);
    }
    map_free(&comparing.places);
    VEC_FREE(&comparing.launches);
}

static void read_samples(const struct run *run, struct health *healths)
{
    struct timeline *timeline = run->timeline;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_SAMPLES); row++) {
        int64_t device = timeline_value(timeline, COL_SAMPLES_DEVICE, row);
        int64_t ns = timeline_value(timeline, COL_SAMPLES_TIME, row);
        const char *name = timeline_text(timeline, COL_SAMPLES_NAME, row);
        double value = timeline_real(timeline, COL_SAMPLES_VALUE, row);
        if (device < 0 || !period_holds(run->recorded_window, ns, ns) ||
            !(value >= 0 && value < 1e15))
            continue;
        struct health *health = &healths[device];
        if (!strcmp(name, "sm_clock_mhz")) {
            health->clock_sum += value;
            health->clock_count++;
        } else if (!strcmp(name, "power_watts")) {
            health->power_sum += value;
            health->power_count++;
        } else if (!strcmp(name, "throttle_reasons")) {
            health->throttles |= (int64_t)value;
        }
    }
}

static void describe(struct results *results, const struct health *health,
                     struct device_result *device)
{
    device->clock_mhz = health->clock_count ? health->clock_sum / health->clock_count : NAN;
    device->power_watts = health->power_count ? health->power_sum / health->power_count : NAN;
    for (size_t i = 0; i < COUNT_OF(throttles); i++)
        if (health->throttles & throttles[i].bits)
            device->throttled = results_format(results, "%s%s%s", device->throttled,
                                               *device->throttled ? ", " : "", throttles[i].name);
    device->slower_ns = llround(health->slower_ns);
    device->slowdown = health->usual_ns > 0 ? health->slower_ns / health->usual_ns : NAN;
    device->slow_throughout = health->slow_shapes >= 2 && health->slow_ns >= 0.8 * health->usual_ns;
}

void device_health_measure(struct results *results)
{
    struct health *healths =
        memory_zeroed(timeline_rows(results->run->timeline, TABLE_DEVICES) + 1, sizeof *healths);
    if (results->devices.count > 1)
        compare_kernels(results->run, healths);
    read_samples(results->run, healths);
    VEC_EACH (&results->devices, device)
        describe(results, &healths[device->device], device);
    free(healths);
}
