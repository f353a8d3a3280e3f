/* The POP efficiencies, and their like for the GPUs. */
#include <math.h>

#include "analysis/findings/findings.h"
#include "analysis/measure/measure.h"
#include "analysis/model/ideal.h"

void efficiency_replay(struct results *results)
{
    results->overview.ideal_ns = ideal_time_ns(results->run);
}

static struct efficiency of_ranks(const struct results *results)
{
    double sum = 0, most = 0, time = (double)results->overview.time_ns;
    double ideal = (double)results->overview.ideal_ns;
    VEC_EACH (&results->ranks, result) {
        sum += (double)result->useful_ns;
        most = fmax(most, (double)result->useful_ns);
    }
    double mean = sum / (double)results->ranks.count;
    return (struct efficiency){ratio_of(mean, time), ratio_of(mean, most), ratio_of(most, time),
                               ratio_of(most, ideal), ratio_of(ideal, time)};
}

static struct gpu_efficiency of_devices(const struct results *results)
{
    double sum = 0, most = 0, most_active = 0, time = (double)results->overview.time_ns;
    VEC_EACH (&results->devices, device) {
        double stretch = device->traced_ns ? time / (double)device->traced_ns : 0;
        sum += stretch * (double)device->kernel_ns;
        most = fmax(most, stretch * (double)device->kernel_ns);
        most_active = fmax(most_active, stretch * (double)device->active_ns);
    }
    double mean = sum / (double)results->devices.count;
    return (struct gpu_efficiency){ratio_of(mean, time), ratio_of(mean, most),
                                   ratio_of(most, most_active), ratio_of(most_active, time)};
}

void efficiency_measure(struct results *results)
{
    /* A thread that blocks in CUDA while another computes can make the replay too hopeful. */
    VEC_EACH (&results->ranks, result)
        results->overview.ideal_ns = max64(results->overview.ideal_ns, result->useful_ns);
    results->efficiency = of_ranks(results);
    /* The replay makes a call that never returned free, as if it had been moving data. */
    if (results->overview.time_ns > 0 && findings_spoilt_by_hang(&results->overview))
        results->efficiency.serialisation = results->efficiency.transfer = NAN;
    if (!results->overview.windows)
        results->efficiency = (struct efficiency){NAN, NAN, NAN, NAN, NAN};
    results->gpu_efficiency = results->devices.count && results->overview.windows
                                  ? of_devices(results)
                                  : (struct gpu_efficiency){NAN, NAN, NAN, NAN};
}
