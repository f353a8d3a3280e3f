/* Takes the place of this folder when CUPTI's headers have no PM sampling. */
#include "counters/version.h"
#include "cupti/sampling/sampling.h"
#include "cupti/warning.h"
#include "record/recorder.h"

void sampling_start(void)
{
    if (recorder_settings()->gpu_metrics_ns)
        warning_share(SAMPLING_NEEDS_NEWER_CUPTI, VERSION_PARTS(CUDA_VERSION));
}

void sampling_add_context(CUcontext context)
{
    (void)context;
}

void sampling_stop(void)
{
}
