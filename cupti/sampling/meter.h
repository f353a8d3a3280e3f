/* CUPTI's PM sampling on one GPU. It needs no context. For the sampler's thread. */
#pragma once

#include "counters/plan.h"
#include "cupti/device.h"
#include "metrics/sampled.h"

/* One GPU's samples on their way to the log. CUPTI does not say how many it lost, so they are
 * counted from the holes in time between those that came. For the sampler's thread. */

struct sample_series {
    const struct gpu_device *device;
    int64_t interval_ticks;
    int64_t began_ticks, reached_ticks; /* of this stretch; all up to the second is accounted for */
    int64_t kept, lost, untimed, overflows;
};

/* Around each stretch of time in which samples are due. */
void series_begin(struct sample_series *series);
void series_end(struct sample_series *series, int64_t end_ticks);

/* Shares are in percent, the rest in bytes; NaN if not counted. */
void series_add(struct sample_series *series, uint64_t start_ticks, uint64_t end_ticks,
                const double values[SAMPLED_COUNT]);

void series_count_overflow(struct sample_series *series);

/* Says what was lost, if anything. */
void series_finish(const struct sample_series *series);

/* Zero all but the device. CUPTI may keep pointers into what it is given, so nothing is freed. */
struct meter {
    const struct gpu_device *device;
    uint8_t *availability;
    struct sampled_choice choice;
    CUpti_PmSampling_Object *object;
    bool is_configured, is_started;
    uint8_t *image; /* the samples are decoded into it */
    size_t image_bytes;
};

/* Call meter_drain this often. */
#define METER_ROUND_NS INT64_C(50000000)

/* Whether meter_release gives the counters back. With CUPTI 12 that is reported to end the tracing
 * too, so there they are kept until the process ends. */
bool meter_can_release(void);

/* Takes the counters. On failure it may be tried again, after meter_release. */
CUptiResult meter_start(struct meter *meter);

/* Hands the samples so far to the series, for a bounded time. CUPTI_ERROR_OUT_OF_MEMORY is an
 * overflow, after which only a new start brings more. */
CUptiResult meter_drain(struct meter *meter, struct sample_series *series);

/* What was sampled can be drained between these two. */
void meter_stop(struct meter *meter);
void meter_release(struct meter *meter);
