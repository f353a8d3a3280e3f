#include "base/quantile.h"

#include <stdlib.h>

#include "base/compare.h"

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t quantile_at(struct quantile_sample *sample, double fraction)
{
    size_t count = sample->count < QUANTILE_ROOM ? sample->count : QUANTILE_ROOM;
    qsort(sample->values, count, sizeof *sample->values, compare_values);
    return count ? sample->values[(size_t)(fraction * (double)(count - 1))] : 0;
}
