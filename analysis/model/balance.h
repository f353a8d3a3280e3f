/* The change that makes the selected ranks' work even. A rank that spends longer on an activity (a
 * lead-in, a range, a kernel, a kind of copy) than the mean over the ranks runs it in that mean.
 * The others take that work on while they would have waited.
 *
 * A rank that lacks an activity owes its share of it all the same, and keeps that much more of its
 * own excess: host time for host time, and GPU time for GPU time. So if rank 0 spends 30 in `ocean`
 * and rank 1 spends 10 in `air`, the means are 15 and 5. Rank 0 gives 15 away but owes 5, and runs
 * `ocean` in 20. */
#pragma once

#include "analysis/model/change.h"

/* `is_exact` is as in struct change. */
struct balance_plan *balance_plan(const struct run *run, bool is_exact);
void balance_free(struct balance_plan *balance);

/* It lasts as long as the plan. */
struct change balance_change(struct balance_plan *balance);

/* Work that is moved is not lost, so no balance saves more than this: the selected ranks' mean
 * waiting. What remains is at least their mean useful time. */
int64_t balance_most_saving_ns(const struct run *run);
