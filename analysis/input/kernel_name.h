/* What a kernel is called wherever one is shown: by its label if it has one, since a program's
 * Kokkos kernels all have much the same function name. */
#pragma once

#include "timeline/reader.h"

static inline int64_t kernel_shown_name(struct timeline *timeline, int64_t row)
{
    int64_t label = timeline_value(timeline, COL_KERNELS_LABEL, row);
    return label ? label : timeline_value(timeline, COL_KERNELS_NAME, row);
}
