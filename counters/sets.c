#include "counters/sets.h"

#include <string.h>
#include <strings.h>

enum { DETAILED = GROUP_BASIC | GROUP_MEMORY | GROUP_ROOFLINE | GROUP_DETAILED };

const struct metric_set sets_table[] = {
    {"basic", GROUP_BASIC, "speed of light, occupancy, DRAM bytes"},
    {"memory", GROUP_BASIC | GROUP_MEMORY, "basic, with hit rates, coalescing and bank conflicts"},
    {"roofline", GROUP_BASIC | GROUP_ROOFLINE, "basic, with FP64, FP32 and tensor use"},
    {"detailed", DETAILED, "memory and roofline, with warp stalls and divergence"},
    {"full", DETAILED | GROUP_FULL, "detailed, with local memory, atomics and the other pipes"},
    {0},
};

#define KNOWN_METRIC(id, group, section, chips, label, name) {GROUP_##group, chips, label, name},
const struct known_metric sets_metrics[METRIC_COUNT] = {METRIC_TABLE(KNOWN_METRIC)};

const struct metric_set *sets_find(const char *name)
{
    for (const struct metric_set *set = sets_table; set->name; set++)
        if (strcasecmp(set->name, name) == 0)
            return set;
    return NULL;
}

bool sets_hold(const struct metric_set *set, const struct known_metric *metric, const char *chip)
{
    if (!(set->groups & metric->group))
        return false;
    return !metric->chips || !chip || memmem(metric->chips, strlen(metric->chips), chip, 2);
}
