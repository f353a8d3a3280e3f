/* The driver, CUPTI and the counters. The collector itself names each cause and its remedy. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/install.h"
#include "base/vec.h"
#include "counters/version.h"
#include "doctor/cuda.h"
#include "doctor/doctor.h"
#include "log/reader.h"

/* Profiles a small kernel just as a job would be, and reads the log that it leaves. */

struct test_run {
    char *failure; /* why it did not run to its end, or NULL */
    char *cupti;   /* the version, or NULL if the collector did not start */
    char *caveats; /* of the measurement, or NULL */
    VEC(char *) notes;
    int kernels, metrics, samples;
    bool is_complete;
};

enum trial_kind { TRIAL_MEASURING, TRIAL_SAMPLING };

enum { TRIAL_SECONDS = 90 };

/* The trial is a launch of its own, with settings of its own. */
static void leave_the_job(void)
{
    static const char *const prefixes[] = {"MPIPROF_", "SLURM_", "OMPI_", "PMI", "MPI_LOCAL"};
    for (char **variable = environ; *variable;) {
        size_t i = 0;
        while (i < COUNT_OF(prefixes) && strncmp(*variable, prefixes[i], strlen(prefixes[i])) != 0)
            i++;
        if (i == COUNT_OF(prefixes) || !strchr(*variable, '=')) {
            variable++;
            continue;
        }
        char *name = memory_format("%.*s", (int)strcspn(*variable, "="), *variable);
        unsetenv(name);
        free(name);
        variable = environ;
    }
}

static _Noreturn void become_trial(enum trial_kind kind, const char *folder, const char *errors)
{
    char *mpiprof = install_path("bin/mpiprof"), *doctor = install_path("libexec/mpiprof/doctor");
    leave_the_job();
    dup2(open(errors, O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
    alarm(TRIAL_SECONDS);
    execl(mpiprof, mpiprof, "run", "--output", folder, "--trace=cuda", "--ranks=all",
          kind == TRIAL_MEASURING ? "--replay-ranks=all" : "--replay-ranks=none",
          kind == TRIAL_SAMPLING ? "--gpu-metrics=1ms" : "--gpu-metrics=no",
          "--gpu-metrics-ranks=all", "--summary=no", "--kernel-name=" TRIAL_KERNEL, "--set=basic",
          "--launch-skip=0", "--launch-count=1", "--submit-merge=no", doctor, "--trial",
          (char *)NULL);
    message_error(errno, "cannot run %s; install mpiprof again", mpiprof);
    _exit(EXIT_FAILED);
}

static char *first_line(const char *path)
{
    char line[1024] = "the trial failed without a word";
    FILE *file = fopen(path, "r");
    if (file && fgets(line, sizeof line, file))
        line[strcspn(line, "\n")] = '\0';
    if (file)
        fclose(file);
    return memory_copy_text(strncmp(line, "mpiprof: ", 9) == 0 ? line + 9 : line);
}

/* Returns why it failed, or NULL. */
static char *run_in(enum trial_kind kind, const char *folder)
{
    char *errors = memory_format("%s/errors", folder), *failure = NULL;
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        become_trial(kind, folder, errors);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        failure = memory_format("cannot start the trial: %s", strerror(errno));
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        failure = memory_format("the trial hung for %d s; do not measure here", TRIAL_SECONDS);
    else if (WIFSIGNALED(status))
        failure = memory_format("the trial died of %s; try another CUDA Toolkit",
                                strsignal(WTERMSIG(status)));
    else if (status)
        failure = first_line(errors);
    free(errors);
    return failure;
}

static void take_record(struct test_run *trial, const struct log_record *record)
{
    if (record->kind == LOG_NOTE)
        VEC_PUSH(&trial->notes, memory_copy_text(record->text));
    if (record->kind == LOG_CONDITION && strncmp(record->text, "cupti=", 6) == 0 && !trial->cupti)
        trial->cupti = memory_copy_text(record->text + 6);
    if (record->kind == LOG_STRING && strstr(record->text, "GPU is shared") && !trial->caveats)
        trial->caveats = memory_copy_text(record->text);
    if (record->kind == LOG_MEASUREMENT)
        trial->is_complete = record->measurement.complete;
    trial->kernels += record->kind == LOG_KERNEL;
    trial->samples += record->kind == LOG_GPU_COUNTERS;
    trial->metrics += record->kind == LOG_METRIC;
}

static void read_log(struct test_run *trial, const char *path)
{
    struct log_file log;
    if (reader_open(&log, path) != LOG_OPENED)
        return;
    VEC_EACH (&log.streams, stream) {
        struct log_cursor cursor;
        struct log_record record = {.text = ""};
        reader_start(&cursor, &log, stream);
        while (reader_next(&cursor, &record) == STEP_RECORD)
            take_record(trial, &record);
        reader_stop(&cursor);
    }
    reader_close(&log);
}

static struct test_run *being_read; /* nftw passes nothing on */

static int read_and_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)walk;
    if (type == FTW_F)
        read_log(being_read, path);
    remove(path);
    return 0;
}

static struct test_run trial_run(enum trial_kind kind)
{
    struct test_run trial = {0};
    const char *temporary = getenv("TMPDIR");
    char *folder =
        memory_format("%s/mpiprof-doctor-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (mkdtemp(folder)) {
        trial.failure = run_in(kind, folder);
        being_read = &trial;
        nftw(folder, read_and_remove, 4, FTW_DEPTH | FTW_PHYS);
        being_read = NULL;
    } else {
        trial.failure =
            memory_format("cannot make %s for the trial: %s; set TMPDIR", folder, strerror(errno));
    }
    free(folder);
    return trial;
}

static void trial_free(struct test_run *trial)
{
    VEC_EACH (&trial->notes, note)
        free(*note);
    VEC_FREE(&trial->notes);
    free(trial->failure);
    free(trial->cupti);
    free(trial->caveats);
}

/* The checks */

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

static char *cause_of_failure(const struct test_run *trial)
{
    return memory_copy_text(trial->failure       ? trial->failure
                            : trial->notes.count ? trial->notes.items[trial->notes.count - 1]
                                                 : "the trial left no record of its kernel; is "
                                                   "another profiler attached?");
}

static void judge_trial(struct checkup *checkup, const struct test_run *trial)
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
    struct test_run trial = trial_run(TRIAL_SAMPLING);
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
    struct test_run trial = trial_run(TRIAL_MEASURING);
    judge_trial(checkup, &trial);
    if (trial.kernels)
        check_sampling(checkup);
    trial_free(&trial);
}
