/* The job is queued when the run starts, to follow whatever end it comes to: at a time limit, the
 * lines after srun never run. */
#include "slurm/follow_up.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/secrets.h"
#include "slurm/detach.h"
#include "slurm/job_options.h"
#include "slurm/sbatch.h"
#include "slurm/script.h"

/* How long sbatch may take: before the user is told that it is slow, at all, and for a mere test.
 */
enum { PROMPT_S = 3, PATIENCE_S = 600, TEST_S = 20 };

struct plan {
    char *folder, *timeline;
    char *after; /* the job to follow, or NULL */
    word_list command;
    char *by_hand; /* the command as text, without secrets, for when that job is over */
    char *fault;   /* why it cannot be submitted, or NULL */
    char *receipt; /* at a launch: the file that gets the outcome */
};

static char *absolute_path(const char *path)
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *whole = here ? memory_format("%s/%s", here, path) : memory_copy_text(path);
    free(here);
    for (size_t length = strlen(whole); length > 1 && whole[length - 1] == '/';)
        whole[--length] = '\0';
    char *resolved = *whole && whole[strlen(whole) - 1] == '.' ? realpath(whole, NULL) : NULL;
    if (resolved)
        free(whole);
    return resolved ? resolved : whole;
}

static void plan_command(struct plan *plan, const struct settings *settings)
{
    char *script = memory_format("%s/" SCRIPT_NAME, plan->folder);
    words_add(&plan->command, memory_copy_text("sbatch"));
    words_add(&plan->command, job_options_output(plan->folder));
    plan->fault = job_options_add(&plan->command, settings);
    words_add(&plan->command, script);
    plan->by_hand = secrets_mask_words(plan->command.items);
    if (plan->after) { /* last, so that no option can make the merge start too soon */
        plan->command.items[plan->command.count - 1] =
            memory_format("--dependency=afterany:%s", plan->after);
        words_add(&plan->command, script);
    }
}

/* Returns whether the script is in place. */
static bool plan_make(struct plan *plan, const char *folder, const char *timeline,
                      const char *mpi_kind, const struct settings *settings)
{
    *plan = (struct plan){.folder = absolute_path(folder), .after = job_options_current_job()};
    plan->timeline = timeline ? absolute_path(timeline) : memory_format("%s.h5", plan->folder);
    plan_command(plan, settings);
    return script_write(&(struct script){plan->folder, plan->timeline, mpi_kind, plan->by_hand});
}

static void plan_free(struct plan *plan)
{
    free(plan->folder);
    free(plan->timeline);
    free(plan->after);
    words_free(&plan->command);
    free(plan->by_hand);
    free(plan->fault);
    free(plan->receipt);
}

static char *describe_failure(const struct plan *plan, const char *cause)
{
    return memory_format("the merge is not queued: %s; %srun: %s", cause,
                         plan->after ? "once this job has ended, " : "", plan->by_hand);
}

static char *describe_outcome(const struct plan *plan, const struct sbatch *sbatch)
{
    static const char submitted[] = "Submitted batch job ";
    if (sbatch->verdict != FOLLOW_UP_ACCEPTED)
        return describe_failure(plan, sbatch->answer);
    const char *job = strstr(sbatch->answer, submitted);
    job = job ? job + strlen(submitted) : "";
    return memory_format("%s%.*s will write %s and its reports%s%s%s",
                         *job ? "job " : "a Slurm job", (int)strcspn(job, " "), job, plan->timeline,
                         plan->after ? " once job " : "", plan->after ? plan->after : "",
                         plan->after ? " has ended" : "");
}

/* Takes over the line. */
static void say(char *line)
{
    message_print("%s", line);
    free(line);
}

static void say_no_script(const struct plan *plan)
{
    message_error(errno,
                  "the merge is not queued: cannot write %s/" SCRIPT_NAME
                  "; it needs a log folder that you may write to",
                  plan->folder);
}

/* A step that runs mpiprof twice is one launch: whoever creates the receipt submits. */
static void submit_in_background(void *argument)
{
    const struct plan *plan = argument;
    struct sbatch sbatch;
    int receipt = open(plan->receipt, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (receipt < 0 && errno == EEXIST) {
        message_print("this launch has been submitted for merging before; see %s", plan->receipt);
        return;
    }
    sbatch_start(&sbatch, plan->command.items);
    if (!sbatch_wait(&sbatch, PROMPT_S)) {
        message_print(
            "sbatch is slow, and its answer will be in %s; if no merge gets queued, run: %s",
            plan->receipt, plan->by_hand);
        detach_release_stderr();
        sbatch_finish(&sbatch, PATIENCE_S);
    }
    char *outcome = describe_outcome(plan, &sbatch);
    dprintf(receipt, "%s\n", outcome);
    close(receipt);
    say(outcome);
}

static void submit_at_launch(struct plan *plan, const struct launch *launch)
{
    const char *cause = plan->after ? plan->fault : "there is no Slurm job for it to follow";
    plan->receipt = memory_format("%s/submitted-%s.txt", plan->folder, launch->id);
    if (!cause && detach_run(submit_in_background, plan) != 0)
        cause = "sbatch cannot run in the background here";
    if (cause)
        say(describe_failure(plan, cause));
}

void follow_up_at_launch(const struct settings *settings, const struct launch *launch, bool is_lead)
{
    if (!is_lead || (!settings->submit_merge && !getenv("SLURM_JOB_ID")))
        return;
    const char *named_kind = launch->launcher == LAUNCHER_SRUN ? getenv("SLURM_MPI_TYPE") : NULL;
    struct plan plan;

    /* Under a tight ulimit -f, writing the script would end the rank. */
    struct sigaction before;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    bool has_script =
        plan_make(&plan, settings->output, NULL, named_kind ? named_kind : launch->pmi, settings);
    if (settings->submit_merge && has_script)
        submit_at_launch(&plan, launch);
    else if (settings->submit_merge)
        say_no_script(&plan);
    sigaction(SIGXFSZ, &before, NULL);
    plan_free(&plan);
}

int follow_up_submit(const char *folder, const char *timeline, const char *pmi,
                     const struct settings *settings)
{
    struct plan plan;
    struct sbatch sbatch = {.verdict = FOLLOW_UP_REFUSED};
    if (!plan_make(&plan, folder, timeline, pmi, settings)) {
        say_no_script(&plan);
    } else if (plan.fault) {
        message_print("%s", plan.fault);
    } else {
        sbatch_start(&sbatch, plan.command.items);
        sbatch_finish(&sbatch, PATIENCE_S);
        say(describe_outcome(&plan, &sbatch));
    }
    plan_free(&plan);
    return sbatch.verdict == FOLLOW_UP_ACCEPTED ? 0 : -1;
}

enum follow_up_verdict follow_up_test(const struct settings *settings, char *answer, size_t size)
{
    word_list command = {0};
    struct sbatch sbatch = {.verdict = FOLLOW_UP_REFUSED};
    words_add(&command, memory_copy_text("sbatch"));
    words_add(&command, memory_copy_text("--test-only"));
    words_add(&command, memory_copy_text("--wrap=true"));
    for (const char *const *option = script_defaults; *option; option++)
        words_add(&command, memory_copy_text(*option));
    char *fault = job_options_add(&command, settings);
    if (!fault) {
        sbatch_start(&sbatch, command.items);
        sbatch_finish(&sbatch, TEST_S);
    }
    snprintf(answer, size, "%s", fault ? fault : sbatch.answer);
    free(fault);
    words_free(&command);
    return sbatch.verdict;
}
