/* sampled_saving TIMELINE: prints what it saves to halve all host work and kernels, first as a
 * finding judges it and then exactly. After each comes the number of stretches that were looked at.
 */
#include <stdatomic.h>
#include <stdio.h>

#include "analysis/model/change.h"
#include "analysis/model/load.h"

static double halve_host(void *stretches, const struct host_stretch *stretch)
{
    (void)stretch;
    atomic_fetch_add((atomic_long *)stretches, 1);
    return 0.5;
}

static double halve_work(void *context, int64_t rank, int64_t work)
{
    (void)context, (void)rank, (void)work;
    return 0.5;
}

int main(int argc, char **argv)
{
    struct timeline *timeline = argc == 2 ? timeline_open(argv[1]) : NULL;
    struct run *run = timeline ? run_open(timeline, &(struct selection){0}) : NULL;
    bool is_built = run && run_need(run, RUN_ALL) == 0;
    for (int is_exact = 0; is_built && is_exact <= 1; is_exact++) {
        atomic_long stretches = 0;
        struct change change = {&stretches, halve_host, .work = halve_work, .is_exact = is_exact};
        long long ns = change_saving_ns(run, &change);
        printf("%lld %ld\n", ns, (long)stretches);
    }
    run_free(run);
    timeline_close(timeline);
    return !is_built;
}
