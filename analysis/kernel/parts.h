/* The steps that build a kernel report. */
#pragma once

#include "analysis/kernel/kernel_report.h"

/* For a row of /kernels. */
struct launch_facts occupancy_of_launch(struct timeline *timeline, int64_t row);

static inline double launch_blocks(const struct launch_facts *facts)
{
    return (double)facts->grid[0] * (double)facts->grid[1] * (double)facts->grid[2];
}

static inline double launch_threads(const struct launch_facts *facts)
{
    return (double)facts->block[0] * (double)facts->block[1] * (double)facts->block[2];
}

/* Gives the kernel its sections: starting with the launch, then a row of /metrics at a time, then
 * what follows from them all. */
void sections_begin(struct measured_kernel *kernel);
void sections_add_metric(struct measured_kernel *kernel, const char *name, const char *unit,
                         double value);
void sections_finish(struct measured_kernel *kernel);

/* `kernel` is NULL for a launch that was not measured. */
struct advice_list advice_for(const struct launch_facts *facts,
                              const struct measured_kernel *kernel);
void advice_free(struct advice_list *list);
