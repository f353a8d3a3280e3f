#include "cupti/sampling/sampler.h"

#include <inttypes.h>

#include "base/ranks.h"
#include "cupti/replay/refusal.h"
#include "cupti/wait.h"
#include "cupti/warning.h"
#include "record/filter/filter.h"
#include "record/recorder.h"

#define REFUSED "GPU metrics cannot be sampled"

/* One measurement is often followed by the next, so the counters are left free for a while. */
#define LINGER_NS (SECOND_NS / 4)
#define STANDBY_NS SECOND_NS
#define BUSY_RETRY_NS (2 * SECOND_NS)

/* Returns whether the device is of no use, after saying why. */
static bool is_unfit(const struct device *device)
{
    int major = (int)device->facts.compute_major, minor = (int)device->facts.compute_minor;
    if (major * 10 + minor < 75)
        warning_share(REFUSED ": the %s is too old (compute capability %d.%d); use a Turing (7.5) "
                              "or later GPU, such as an A100",
                      device->name, major, minor);
    else if (device->is_mig)
        warning_share(REFUSED ": a MIG instance shares its GPU's counters with the others; ask for "
                              "a whole GPU");
    else
        return false;
    return true;
}

static void take_refusal(struct sampler *sampler, CUptiResult result)
{
    sampler->is_retired = result != CUPTI_ERROR_HARDWARE_BUSY;
    sampler->next_attempt_ns = wait_now_ns() + BUSY_RETRY_NS;
    if (result == CUPTI_ERROR_OUT_OF_MEMORY)
        warning_share(REFUSED ": there is no memory for the samples; leave 100 MB of it free");
    else if (sampler->is_retired)
        refusal_explain(sampler->device, result, REFUSED);
    else if (!sampler->told_busy)
        warning_share(REFUSED " for now: " REFUSAL_BUSY);
    sampler->told_busy |= !sampler->is_retired;
}

static void end_pause(struct sampler *sampler)
{
    if (sampler->paused_since_ns)
        sampler->paused_ns += wait_now_ns() - sampler->paused_since_ns;
    sampler->paused_since_ns = 0;
}

static void pause_for_measurement(struct sampler *sampler)
{
    sampler->next_attempt_ns = wait_now_ns() + LINGER_NS;
    if (sampler->paused_since_ns)
        return;
    sampler->paused_since_ns = wait_now_ns();
    if (sampler->pauses++ == 0)
        warning_share("GPU metrics are not sampled while a kernel is being measured on that GPU, "
                      "as both need its counters; for samples without holes, measure in another "
                      "run");
}

static void let_go(struct sampler *sampler, int64_t end_ticks)
{
    series_end(&sampler->series, end_ticks);
    meter_release(&sampler->meter);
    turn_release(sampler->turn);
    sampler->is_sampling = false;
}

static void stop(struct sampler *sampler)
{
    if (!sampler->is_sampling)
        return;
    int64_t end_ticks = ticks_now();
    meter_stop(&sampler->meter);
    if (meter_drain(&sampler->meter, &sampler->series) == CUPTI_ERROR_OUT_OF_MEMORY)
        series_count_overflow(&sampler->series);
    let_go(sampler, end_ticks);
}

static void start(struct sampler *sampler)
{
    if (!turn_take(sampler->turn))
        return;
    CUptiResult result = meter_start(&sampler->meter);
    end_pause(sampler);
    if (result != CUPTI_SUCCESS) {
        meter_release(&sampler->meter);
        turn_release(sampler->turn);
        take_refusal(sampler, result);
        return;
    }
    series_begin(&sampler->series);
    sampler->is_sampling = true;
}

static void collect(struct sampler *sampler)
{
    CUptiResult result = meter_drain(&sampler->meter, &sampler->series);
    if (result == CUPTI_ERROR_OUT_OF_MEMORY) {
        series_count_overflow(&sampler->series);
        meter_release(&sampler->meter);
        result = meter_start(&sampler->meter);
    }
    if (result == CUPTI_SUCCESS)
        return;
    let_go(sampler, ticks_now());
    take_refusal(sampler, result);
}

/* The answer may change once: MPI_Init has the last word on the rank. */
static bool is_rank_chosen(void)
{
    return ranks_contain(recorder_settings()->gpu_metrics_ranks, recorder_rank(),
                         recorder_launch()->local_rank == 0);
}

int64_t sampler_step(struct sampler *sampler)
{
    if (filter_keeps_no_more())
        return 0;
    if (!is_rank_chosen() || !turn_claim_seat(sampler->turn)) {
        stop(sampler);
        return STANDBY_NS;
    }
    if (is_unfit(sampler->device))
        return 0;
    if (turn_is_wanted(sampler->turn)) {
        stop(sampler);
        pause_for_measurement(sampler);
    } else if (sampler->is_sampling) {
        collect(sampler);
    } else if (wait_now_ns() >= sampler->next_attempt_ns) {
        start(sampler);
    }
    return sampler->is_retired ? 0 : METER_ROUND_NS;
}

void sampler_finish(struct sampler *sampler)
{
    stop(sampler);
    end_pause(sampler);
    series_finish(&sampler->series);
    if (sampler->pauses)
        recorder_note("the sampling of %s gave way to measurements for %.3f s (pauses: %" PRId64
                      ")",
                      sampler->device->uuid, (double)sampler->paused_ns / 1e9, sampler->pauses);
}
