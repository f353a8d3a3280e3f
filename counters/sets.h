/* The named sets of metrics. Needs no CUPTI. */
#pragma once

#include <stdbool.h>

#include "metrics/measured.h"

struct metric_set {
    const char *name;
    unsigned groups;
    const char *purpose;
};

struct known_metric {
    enum metric_group group;
    const char *chips, *label, *name;
};

extern const struct metric_set sets_table[]; /* ends with a zeroed row */
extern const struct known_metric sets_metrics[METRIC_COUNT];

/* NULL if there is none of that name. */
const struct metric_set *sets_find(const char *name);

/* Whether the set holds the metric on that chip, or on any if `chip` is NULL. */
bool sets_hold(const struct metric_set *set, const struct known_metric *metric, const char *chip);
