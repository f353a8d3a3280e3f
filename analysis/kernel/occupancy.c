/* Theoretical occupancy: how many blocks of a launch fit on one SM at once. It follows the CUDA
 * occupancy calculator for compute capability 7 and later. */
#include <math.h>

#include "analysis/kernel/kernel_report.h"

enum { WARP = 32, REGISTER_UNIT = 256, SCHEDULERS = 4 };

const char *const limiter_names[LIMITER_COUNT] = {
    [LIMITER_UNKNOWN] = "",
    [LIMITER_NOTHING] = "nothing",
    [LIMITER_BLOCK_SIZE] = "block size",
    [LIMITER_REGISTERS] = "registers",
    [LIMITER_BLOCKS] = "blocks an SM",
    [LIMITER_SHARED] = "shared memory",
};

struct sm {
    double max_warps, max_blocks, registers;
    double shared_bytes, reserved_shared_bytes, shared_unit;
};

static double rounded_up(double value, double unit)
{
    return ceil(value / unit) * unit;
}

/* Each scheduler has its own quarter of the registers. */
static double blocks_by_registers(const struct sm *sm, double registers, double warps)
{
    double per_warp = rounded_up(registers * WARP, REGISTER_UNIT);
    return floor(floor(sm->registers / SCHEDULERS / per_warp) * SCHEDULERS / warps);
}

static double blocks_by_shared(const struct sm *sm, double bytes)
{
    double per_block = rounded_up(bytes + sm->reserved_shared_bytes, sm->shared_unit);
    return per_block > 0 ? floor(sm->shared_bytes / per_block) : INFINITY;
}

static void fit_blocks(struct launch_facts *facts, const struct sm *sm)
{
    double warps = ceil(launch_threads(facts) / WARP);
    /* The driver sets aside only as much shared memory as the other limits can use, so that one is
     * blamed last. */
    const struct {
        enum limiter limiter;
        double blocks;
    } limits[] = {
        {LIMITER_BLOCK_SIZE, floor(sm->max_warps / warps)},
        {LIMITER_REGISTERS, blocks_by_registers(sm, (double)facts->registers, warps)},
        {LIMITER_BLOCKS, sm->max_blocks},
        {LIMITER_SHARED, blocks_by_shared(sm, (double)facts->shared_bytes)},
    };
    size_t tightest = 0;
    for (size_t i = 1; i < COUNT_OF(limits); i++)
        if (limits[i].blocks < limits[tightest].blocks)
            tightest = i;
    double blocks = fmax(limits[tightest].blocks, 1); /* it did run */
    facts->blocks_per_sm = (int64_t)blocks;
    facts->occupancy = fmin(blocks * warps / sm->max_warps, 1);
    facts->waves = launch_blocks(facts) / (blocks * (double)facts->sm_count);
    facts->limiter = facts->occupancy < 1 ? limits[tightest].limiter : LIMITER_NOTHING;
}

static struct sm sm_of_launch(struct timeline *timeline, int64_t row, int64_t device)
{
#define DEVICE(column) (double)timeline_value(timeline, COL_DEVICES_##column, device)
    double set_aside = (double)timeline_value(timeline, COL_KERNELS_SM_SHARED, row);
    return (struct sm){DEVICE(SM_MAX_WARPS),          DEVICE(SM_MAX_BLOCKS),
                       DEVICE(SM_REGISTERS),          set_aside > 0 ? set_aside : DEVICE(SM_SHARED),
                       DEVICE(BLOCK_RESERVED_SHARED), DEVICE(COMPUTE_MAJOR) < 8 ? 256 : 128};
}

struct launch_facts occupancy_of_launch(struct timeline *timeline, int64_t row)
{
#define KERNEL(column) timeline_value(timeline, COL_KERNELS_##column, row)
    struct launch_facts facts = {
        .grid = {KERNEL(GRID_X), KERNEL(GRID_Y), KERNEL(GRID_Z)},
        .block = {KERNEL(BLOCK_X), KERNEL(BLOCK_Y), KERNEL(BLOCK_Z)},
        .registers = KERNEL(REGISTERS),
        .shared_bytes = KERNEL(SHARED),
        .local_bytes = KERNEL(LOCAL),
    };
    int64_t device = KERNEL(DEVICE);
    int64_t sm_count = timeline_value(timeline, COL_DEVICES_SM_COUNT, device);
    struct sm sm = sm_of_launch(timeline, row, device);
    if (sm_count > 0 && sm.max_warps > 0 && facts.registers > 0 && launch_threads(&facts) > 0 &&
        launch_blocks(&facts) > 0) {
        facts.sm_count = sm_count;
        fit_blocks(&facts, &sm);
    }
    return facts;
}
