/* CUPTI settles at a call's entry whether to record it, so a switch at a poll's exit counts each of
 * that thread's polls once. Another thread's polls during the switch may be miscounted. */
#include "cupti/long_polls.h"

#include <errno.h>
#include <stdatomic.h>

#include "cupti/calls.h"
#include "cupti/translate.h"
#include "cupti/wait.h"
#include "record/recorder.h"

/* Slower polls, such as those of PyTorch's watchdog, are no loop that a rank waits in. */
enum { FEWEST_POLLS_PER_SECOND = 50 };

static const char *const queries[] = {"EventQuery", "StreamQuery", NULL};

static bool is_query[2][MAX_CALL_ID]; /* by whether the driver has the call, and its id */
static int64_t second_ticks;
static _Atomic int64_t wanted_until_ticks;
static atomic_bool is_muted;

static _Thread_local struct {
    unsigned depth; /* the runtime's call makes the driver's */
    uint32_t tid;
    int64_t entered_ticks;                     /* 0 if CUPTI records this call */
    int64_t failures, first_ticks, last_ticks; /* since its last success or pause */
} own;

static void mute(bool mutes)
{
    static atomic_flag is_switching = ATOMIC_FLAG_INIT;
    if (is_muted == mutes || atomic_flag_test_and_set(&is_switching))
        return;
    for (CUpti_CallbackId id = 1; id < MAX_CALL_ID; id++) {
        if (is_query[false][id])
            cuptiActivityEnableRuntimeApi(id, !mutes);
        if (is_query[true][id])
            cuptiActivityEnableDriverApi(id, !mutes);
    }
    is_muted = mutes;
    atomic_flag_clear(&is_switching);
}

/* A thread may give up polling without a success, so its wish lasts only a second. */
static void note_outcome(bool has_failed, int64_t now_ticks)
{
    if (!own.failures || now_ticks - own.last_ticks > second_ticks) {
        own.failures = 0;
        own.first_ticks = now_ticks;
    }
    int64_t seconds = (now_ticks - own.first_ticks) / second_ticks;
    if (seconds && own.failures >= seconds * FEWEST_POLLS_PER_SECOND)
        atomic_store_explicit(&wanted_until_ticks, has_failed ? now_ticks + second_ticks : 0,
                              memory_order_relaxed);
    own.failures = has_failed ? own.failures + 1 : 0;
    own.last_ticks = now_ticks;
}

static void leave(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    int64_t now_ticks = ticks_now();
    uint32_t result = *(const uint32_t *)call->functionReturnValue;
    if (own.entered_ticks) {
        own.tid = own.tid ? own.tid : (uint32_t)launch_thread_id();
        translate_call(&(CUpti_ActivityAPI){.cbid = id,
                                            .start = (uint64_t)own.entered_ticks,
                                            .end = (uint64_t)now_ticks,
                                            .threadId = own.tid,
                                            .correlationId = call->correlationId,
                                            .returnValue = result},
                       domain);
    }
    note_outcome(result == CUDA_ERROR_NOT_READY, now_ticks);
    mute(now_ticks < wanted_until_ticks);
}

bool long_polls_are_under_way(void)
{
    return ticks_now() < wanted_until_ticks;
}

bool long_polls_watches(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return id < MAX_CALL_ID && is_query[domain == CUPTI_CB_DOMAIN_DRIVER_API][id];
}

void long_polls_on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const CUpti_CallbackData *call)
{
    int saved_errno = errno;
    if (call->callbackSite == CUPTI_API_ENTER && own.depth++ == 0)
        own.entered_ticks = is_muted ? ticks_now() : 0;
    if (call->callbackSite == CUPTI_API_EXIT && own.depth && --own.depth == 0)
        leave(domain, id, call);
    errno = saved_errno;
}

static bool choose_call(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return is_query[domain == CUPTI_CB_DOMAIN_DRIVER_API][id] = calls_is_among(domain, id, queries);
}

void long_polls_start(CUpti_SubscriberHandle subscriber)
{
    if (!(recorder_settings()->trace & TRACE_CUDA) || !calls_can_mute())
        return;
    second_ticks = ticks_from_ns(SECOND_NS);
    calls_watch(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, choose_call);
    calls_watch(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, choose_call);
}
