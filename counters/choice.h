/* Which of the table's counters a chip can sample together. That needs no GPU. Prints nothing. */
#pragma once

#include "counters/plan.h"
#include "metrics/sampled.h"

struct choice {
    struct plan plan;                     /* of one pass */
    enum counter counters[SAMPLED_COUNT]; /* what each of the plan's names counts */
    char left_out[256];                   /* the others' names, parted by commas */
};

/* False if the loaded CUPTI is older than 12.6, in which case nothing that samples may be called.
 */
bool choice_is_available(void);

/* Takes each counter that the chip has, unless it would need a second pass. `availability` is as
 * for catalog_open. On success, free the plan. */
CUptiResult choice_make(struct choice *choice, const char *chip, const uint8_t *availability);
