/* Takes the place of this folder when CUPTI's headers have no range profiler. */
#include "counters/version.h"
#include "cupti/replay/replay.h"
#include "cupti/warning.h"

void replay_start(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
    if (replay_is_rank_chosen())
        warning_share(REPLAY_NEEDS_NEWER_CUPTI, VERSION_PARTS(CUDA_VERSION));
}

void replay_watch(CUpti_SubscriberHandle subscriber)
{
    (void)subscriber;
}

bool replay_watches(CUpti_CallbackId id)
{
    (void)id;
    return false;
}

void replay_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    (void)id;
    (void)call;
}

void replay_release(void)
{
}

void replay_on_context_end(CUcontext context)
{
    (void)context;
}

bool replay_is_at_work(void)
{
    return false;
}

void replay_finish(void)
{
}
