/* The steps of run_build(), in their order. Each is in the file of its name. */
#pragma once

#include "analysis/model/run.h"

/* Fills in the ranks' rows and flags. */
void load_ranks(struct run *run);

/* Fills in the columns, the points and the strings' traits. */
void load_events(struct run *run);

/* Sets the window, within `wanted` and the selection. Returns 0, or -1 after a message. */
int window_choose(struct run *run, const struct selection *selection, struct period wanted);

/* Then links_build(), waits_find(), nccl_match() and nccl_find_waits(). */

/* Sets each rank's delay_ns, and returns whether measurements delayed any. */
bool delays_measure(struct run *run);

/* Gives a delayed run the times and the waits that it would have had. */
void delays_remove(struct run *run);

/* Fills in each rank's stalls and innermost ranges. */
void host_describe(struct run *run);
