/* What changed between two runs. Times are a rank's mean, so runs of different sizes compare. */
#pragma once

#include "analysis/results.h"
#include "analysis/text/sheet.h"

struct change {
    const char *name;
    int64_t before_ns, after_ns, change_ns;
    double change; /* of before_ns; NaN if that is 0 */
    int64_t before_count, after_count;
};

struct changes {
    struct change *items;
    size_t count, capacity;
};

struct efficiency_change {
    const char *name;
    double before, after, change;
};

/* The most of one kind that any rank held on one GPU. */
struct memory_change {
    const char *kind;
    int64_t before_bytes, after_bytes;
    double change;
};

struct condition_change {
    const char *name, *before, *after;
};

struct diff {
    struct diff_overview {
        const char *before, *after; /* the timelines */
        int64_t before_ranks, after_ranks;
        int64_t before_ns, after_ns, change_ns;
        double change;
        double scaling; /* strong-scaling efficiency; NaN at the same size */
        bool before_partial, after_partial;
    } overview;
    VEC(struct efficiency_change) efficiency;
    struct changes time, waits, calls, cuda_calls, kernels, copies, ranges; /* largest first */
    VEC(struct memory_change) memory;
    VEC(struct condition_change) conditions;
};

extern const struct sheet diff_sheets[];

/* It borrows texts from both results, and adds some to `after`. */
struct diff diff_compute(const struct results *before, struct results *after);
void diff_free(struct diff *diff);

void diff_write_text(const struct diff *diff, size_t most_rows, FILE *out);

/* In pairing.c. For each of `after`, the index of the same thing in `before`, or -1. The caller
 * frees them. With `by_lines`, names that differ only in a compiler's line number are the same. */
int64_t *pairing_find(const struct summaries *before, const struct summaries *after, bool by_lines);
