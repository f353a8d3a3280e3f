/* The driver, CUPTI and the counters. The collector itself names each cause and its remedy. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "counters/version.h"
#include "doctor/cuda.h"
#include "doctor/doctor.h"
#include "doctor/trial.h"

enum { ERROR_NO_DEVICE = 100, ERROR_STUB_LIBRARY = 34 };

static bool check_driver(struct checkup *checkup)
{
    struct cuda_facts cuda = cuda_look();
    if (!cuda.version || cuda.error == ERROR_STUB_LIBRARY)
        checkup_add(checkup, HEALTH_LIMITED, "driver",
                    memory_copy_text("no NVIDIA driver, so only MPI and ranges are recorded; run "
                                     "this on a GPU node, and in a container with --nv"));
    else if (cuda.error == ERROR_NO_DEVICE || (!cuda.error && !cuda.gpus))
        checkup_add(checkup, HEALTH_LIMITED, "driver",
                    memory_format("for CUDA %d.%d, but no GPU is visible; ask for one, as with "
                                  "--gpus-per-node=1",
                                  VERSION_PARTS(cuda.version)));
    else if (cuda.error)
        checkup_add(
            checkup, HEALTH_BROKEN, "driver",
            memory_format("CUDA does not start (error %d); see what nvidia-smi says", cuda.error));
    else
        checkup_add(checkup, HEALTH_GOOD, "driver",
                    memory_format("for CUDA %d.%d, with %d x %s", VERSION_PARTS(cuda.version),
                                  cuda.gpus, cuda.first_gpu));
    return cuda.gpus > 0;
}

/* Without a GPU to try, this setting is the one cause that can be seen. */
static void check_driver_option(struct checkup *checkup)
{
    FILE *file = fopen("/proc/driver/nvidia/params", "r");
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strcmp(line, "RmProfilingAdminOnly: 1\n") == 0 && geteuid() != 0)
            checkup_add(checkup, HEALTH_LIMITED, "counters",
                        memory_copy_text("they are for administrators only; ask them for the "
                                         "driver option NVreg_RestrictProfilingToAdminUsers=0"));
    if (file)
        fclose(file);
}

static char *cause_of_failure(const struct trial *trial)
{
    return memory_copy_text(trial->failure       ? trial->failure
                            : trial->notes.count ? trial->notes.items[trial->notes.count - 1]
                                                 : "the trial left no record of its kernel; is "
                                                   "another profiler attached?");
}

static void judge_trial(struct checkup *checkup, const struct trial *trial)
{
    if (!trial->cupti || !trial->kernels) {
        checkup_add(checkup, HEALTH_BROKEN, "tracing", cause_of_failure(trial));
        return;
    }
    checkup_add(checkup, HEALTH_GOOD, "tracing",
                memory_format("CUPTI %s traced %d trial kernels", trial->cupti, trial->kernels));
    if (trial->failure || !trial->is_complete || !trial->metrics)
        checkup_add(checkup, HEALTH_BROKEN, "counters", cause_of_failure(trial));
    else
        checkup_add(checkup, trial->caveats ? HEALTH_LIMITED : HEALTH_GOOD, "counters",
                    memory_format("measured a trial kernel, with %d metrics%s%s", trial->metrics,
                                  trial->caveats ? "; " : "",
                                  trial->caveats ? trial->caveats : ""));
}

/* In a trial of its own, so that it is judged apart from the measurement that it gives way to. */
static void check_sampling(struct checkup *checkup)
{
    struct trial trial = trial_run(TRIAL_SAMPLING);
    const char *remark = trial.notes.count ? trial.notes.items[0] : NULL;
    if (trial.samples && !trial.failure)
        checkup_add(checkup, HEALTH_GOOD, "sampling",
                    memory_format("--gpu-metrics took %d trial samples%s%s", trial.samples,
                                  remark ? "; " : "", remark ? remark : ""));
    else
        checkup_add(checkup, HEALTH_LIMITED, "sampling",
                    trial.failure || remark
                        ? cause_of_failure(&trial)
                        : memory_copy_text("--gpu-metrics started, but CUPTI gave no samples; try "
                                           "a newer CUDA Toolkit"));
    trial_free(&trial);
}

void check_gpu(struct checkup *checkup)
{
    char *loader = install_path("lib/mpiprof/libmpiprof-cuda.so");
    bool has_gpu = check_driver(checkup), has_collector = access(loader, R_OK) == 0;
    free(loader);
    if (!has_collector)
        checkup_add(checkup, has_gpu ? HEALTH_BROKEN : HEALTH_LIMITED, "tracing",
                    memory_copy_text("this mpiprof was built without CUPTI, so it records no GPU "
                                     "work; build it with the CUDA Toolkit loaded"));
    if (!has_gpu || !has_collector) {
        check_driver_option(checkup);
        return;
    }
    struct trial trial = trial_run(TRIAL_MEASURING);
    judge_trial(checkup, &trial);
    if (trial.kernels)
        check_sampling(checkup);
    trial_free(&trial);
}
