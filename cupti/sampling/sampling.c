/* The samplers' threads, and all that the program's threads ask of them. They only ever wait for a
 * sampler for a bounded time, and a sampler never waits for them. */
#include "cupti/sampling/sampling.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "base/ranks.h"
#include "counters/version.h"
#include "cupti/sampling/sampler.h"
#include "cupti/wait.h"
#include "cupti/warning.h"
#include "record/recorder.h"
#include "record/stream.h"

#define PATIENCE_NS (5 * SECOND_NS)

struct post {
    struct turn turn;
    struct sampler sampler;
    sem_t wake;
    atomic_bool has_begun, has_ended;
};

static bool is_on;
static atomic_bool is_exiting;
static _Atomic(struct post *) posts[MAX_DEVICES];

static bool await(const atomic_bool *flag, int64_t deadline_ns)
{
    while (!*flag && wait_now_ns() < deadline_ns)
        wait_sleep(MILLISECOND_NS);
    return *flag;
}

void sampling_stop(void)
{
    if (!recorder_is_active() || atomic_exchange(&is_exiting, true))
        return;
    int saved_errno = errno;
    int64_t deadline_ns = wait_now_ns() + PATIENCE_NS;
    for (int ordinal = 0; ordinal < MAX_DEVICES; ordinal++) {
        struct post *post = posts[ordinal];
        if (!post)
            continue;
        sem_post(&post->wake);
        if (!await(&post->has_ended, deadline_ns))
            recorder_warn("the last GPU metrics are missing: CUPTI did not hand them over in time");
        turn_leave(&post->turn);
    }
    errno = saved_errno;
}

/* CUPTI registers exit handlers as it sets the counters up, and the threads must have ended before
 * those run. So ours is registered anew after that. */
static void *run(void *argument)
{
    struct post *post = argument;
    bool has_sampled = false;
    for (int64_t pause_ns; !is_exiting && (pause_ns = sampler_step(&post->sampler));) {
        if (!post->has_begun || (post->sampler.is_sampling && !has_sampled))
            atexit(sampling_stop);
        has_sampled |= post->sampler.is_sampling;
        post->has_begun = true;
        struct timespec deadline = wait_deadline(pause_ns);
        sem_timedwait(&post->wake, &deadline);
    }
    sampler_finish(&post->sampler);
    post->has_begun = post->has_ended = true;
    return NULL;
}

void sampling_start(void)
{
    const struct settings *settings = recorder_settings();
    if (!settings->gpu_metrics_ns)
        return;
    if (!choice_is_available())
        warning_share(SAMPLING_NEEDS_NEWER_CUPTI, VERSION_PARTS(api_version()));
    else if (settings->summary)
        warning_share("GPU metrics are not sampled: --summary keeps no timeline to put them on; "
                      "leave it out, and record a part with --delay and --duration");
    else if (!meter_can_release() && ranks_lowest(settings->replay_ranks) >= 0)
        warning_share("GPU metrics are not sampled: this run measures kernels, and CUPTI %d.%d "
                      "cannot safely hand the counters over; sample in another run, or use CUDA 13",
                      VERSION_PARTS(api_version()));
    else
        is_on = atexit(sampling_stop) == 0;
}

static struct post *open_post(const struct device *device)
{
    static atomic_bool is_claimed[MAX_DEVICES];
    if (atomic_exchange(&is_claimed[device->ordinal], true))
        return NULL;
    struct post *post = calloc(1, sizeof *post);
    if (post) {
        post->sampler.device = post->sampler.meter.device = post->sampler.series.device = device;
        post->sampler.turn = &post->turn;
        sem_init(&post->wake, 0, 0);
        turn_join(&post->turn, device);
        posts[device->ordinal] = post;
    }
    if (post && recorder_spawn(run, post, "mpiprof-sampler") == 0)
        return post;
    if (post)
        post->has_ended = true;
    warning_share("GPU metrics cannot be sampled: no thread could be started; raise the limits on "
                  "processes and memory");
    return NULL;
}

void sampling_add_context(CUcontext context)
{
    const struct device *device = is_on && !is_exiting ? device_of(context) : NULL;
    struct post *post = device ? open_post(device) : NULL;
    if (!post)
        return;
    int64_t began_ticks = ticks_now();
    await(&post->has_begun, wait_now_ns() + PATIENCE_NS);
    stream_append(LOG_RANGE, began_ticks,
                  &(struct log_range){ticks_now() - began_ticks, recorder_string("mpiprof"), 0,
                                      recorder_string("starting to sample")});
}

/* A sampler that was too slow once is not waited for again, but stays asked. */
bool sampling_give_way(const struct device *device)
{
    struct post *post = posts[device->ordinal];
    if (!post)
        return true;
    if (!post->turn.is_wanted) {
        turn_want(&post->turn, true);
        sem_post(&post->wake);
        for (int64_t deadline_ns = wait_now_ns() + PATIENCE_NS;
             turn_is_held(&post->turn) && wait_now_ns() < deadline_ns;)
            wait_sleep(MILLISECOND_NS);
    }
    return !turn_is_held(&post->turn);
}

void sampling_resume(const struct device *device)
{
    struct post *post = posts[device->ordinal];
    if (post)
        turn_want(&post->turn, false);
}
