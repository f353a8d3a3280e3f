/* A stretch of a run as a run of its own. It shares the events and links, so it must not outlive
 * them. */
#pragma once

#include "analysis/model/run.h"

/* Costs nothing, and needs no freeing. Its waits are still those of the whole window, which is
 * enough for whatever clips them itself: a sweep, a backwalk, the critical path. */
struct run view_shallow(const struct run *run, struct period period);

/* With waits of its own, for any measure. It needs RUN_ALL. */
struct run *view_open(const struct run *run, struct period period, int64_t rank);
void view_free(struct run *view);
