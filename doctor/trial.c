#include "doctor/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/install.h"
#include "doctor/cuda.h"
#include "log/reader.h"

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

static void take_record(struct trial *trial, const struct log_record *record)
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

static void read_log(struct trial *trial, const char *path)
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

static struct trial *being_read; /* nftw passes nothing on */

static int read_and_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)walk;
    if (type == FTW_F)
        read_log(being_read, path);
    remove(path);
    return 0;
}

struct trial trial_run(enum trial_kind kind)
{
    struct trial trial = {0};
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

void trial_free(struct trial *trial)
{
    VEC_EACH (&trial->notes, note)
        free(*note);
    VEC_FREE(&trial->notes);
    free(trial->failure);
    free(trial->cupti);
    free(trial->caveats);
}
