#include "analysis/model/change.h"

#include "analysis/model/balance.h"
#include "analysis/model/slices.h"

int64_t change_saving_ns(const struct run *run, const struct change *change)
{
    struct simulated_times times = slices_simulate(run, change);
    return times.unchanged_ns - times.changed_ns;
}

int64_t change_balance_saving_ns(const struct run *run)
{
    struct balance_plan *balance = balance_plan(run, false);
    struct change change = balance_change(balance);
    int64_t ns = min64(change_saving_ns(run, &change), balance_most_saving_ns(run));
    balance_free(balance);
    return max64(0, ns);
}
