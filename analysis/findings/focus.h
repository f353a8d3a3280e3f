/* The measures that the verdict and the findings draw on, taken over the loops alone: a short
 * profile stands for a long job, in which the set-up counts for little. */
#pragma once

#include "analysis/measure/results.h"

struct focus {
    struct results *results; /* of the loops; or of the whole window, if there is none */
    struct run *view; /* NULL if the loops are so nearly all that the window's figures serve */
    bool is_loop;
};

extern const struct measure focus_measure;
