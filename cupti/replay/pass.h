/* One launch under the range profiler: one pass of a spread measurement, or all passes of a replay.
 * Or the trial that comes before them. A process has one at a time. Whatever fails, the program's
 * launch goes ahead. */
#pragma once

#include "cupti/replay/launch.h"

/* At the entry of the launch call. If it returns true, call pass_end at the exit. */
bool pass_begin(const struct kernel_launch *launch);
void pass_end(bool launched);

/* At the entry of a launch for which no pass began. */
void pass_see_unmeasured(const struct kernel_launch *launch);

/* Gives back counters that a kernel which no longer comes is keeping from other processes. */
void pass_release_idle_counters(const struct kernel_launch *launch);

/* Before the context is destroyed. */
void pass_release_context(CUcontext context);

/* Closes every session, and lets no more passes begin. */
void pass_release_all(void);

void pass_warn_if_stuck(void);

/* Lets no more begin. False if one is still running. */
bool pass_stop_all(void);
