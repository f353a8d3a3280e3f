/* Turns noisy samples of a clock's offset into a few good ones, and draws a line through those. */
#pragma once

#include "merge/clock/clock.h"

struct offset_sample {
    int64_t raw_ns, offset_ns;
    int64_t merit_ns; /* only for curve_keep_best */
};

struct curve {
    struct offset_sample *items;
    size_t count, capacity;
};

/* Drops each sample that another beats by more than `rate` times the time between them. */
void curve_keep_best(struct curve *samples, double rate);

/* The usual difference between one sample's offset and the next. */
int64_t curve_noise_ns(struct curve *samples);

/* Replaces each run of samples, at least run_ns long where they are dense, with one in its middle.
 * That has the offset which `quantile` of the run lie below. */
void curve_keep_quantiles(struct curve *samples, int64_t run_ns, double quantile);

/* Given one or more samples in order of time, writes the offset at each of the map's
 * breakpoints. Beyond its ends the curve goes on as it went there, but at no more than `drift`. */
void curve_draw(const struct curve *samples, double drift, const struct clock_map *map,
                int64_t *offset_ns);
