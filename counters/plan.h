/* What to measure on one chip, and the schedule of passes that does it. Prints nothing. */
#pragma once

#include "counters/catalog.h"

enum { PLAN_MOST_METRICS = 1024 };

struct plan {
    struct catalog catalog;
    const char *names[PLAN_MOST_METRICS]; /* in a measurement's, the first is the duration */
    size_t count;
    char *own_names; /* holds the names that came from the user */
    uint8_t *schedule;
    size_t schedule_bytes;
    size_t passes;
    size_t plain_passes; /* the first ones; the rest run patched code, which is slower */
};

struct plan_request {
    const char *chip;
    const uint8_t *availability; /* or NULL */
    const char *set;             /* NULL means basic, or nothing if there are `metrics` */
    const char *metrics;         /* parted by commas or spaces, or NULL */
    /* Told of each name that the chip lacks, which is left out. */
    void (*on_unknown)(const struct catalog *catalog, const char *name, bool is_from_set);
};

/* Free the plan whatever the result. The second takes only the chip and its availability from the
 * request, borrows the names, and fails if the chip lacks one. */
CUptiResult plan_make(struct plan *plan, const struct plan_request *request);
CUptiResult plan_make_for_sampling(struct plan *plan, const struct plan_request *request,
                                   const char *const *names, size_t count);
void plan_free(struct plan *plan);

/* Works out a value for each name, in one range or sample. One whose counters are missing is NaN,
 * except that a throughput is just the largest of the parts that it has so far. */
CUptiResult plan_evaluate(const struct plan *plan, const uint8_t *counters, size_t size,
                          size_t index, double *values);
