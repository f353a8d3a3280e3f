/* Whatever limits what the report can say about the run. */
#pragma once

#include "analysis/measure/results.h"

struct caveats {
    struct remarks list;
    bool partial; /* logs are missing, end early, or lost events */
};

extern const struct measure caveats_measure;
