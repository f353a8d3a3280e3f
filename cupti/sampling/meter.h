/* CUPTI's PM sampling on one GPU. It needs no context. For the sampler's thread. */
#pragma once

#include "counters/choice.h"
#include "cupti/sampling/series.h"

/* Zero all but the device. CUPTI may keep pointers into what it is given, so nothing is freed. */
struct meter {
    const struct device *device;
    uint8_t *availability;
    struct choice choice;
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
CUptiResult meter_drain(struct meter *meter, struct series *series);

/* What was sampled can be drained between these two. */
void meter_stop(struct meter *meter);
void meter_release(struct meter *meter);
