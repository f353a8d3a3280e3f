#include "merge/merge.h"

#include <inttypes.h>
#include <libgen.h>
#include <signal.h>

#include "base/text.h"
#include "merge/agree.h"
#include "merge/engine/progress.h"
#include "merge/input/choose.h"
#include "merge/match.h"
#include "merge/output/describe.h"
#include "merge/output/emit.h"
#include "merge/route.h"
#include "merge/scan/scan.h"

static void scan_one(void *context, size_t item)
{
    struct job *job = context;
    scan_rank(job, job->own.items[item]);
}

static void read_logs(struct job *job)
{
    int64_t bytes = 0;
    VEC_EACH (&job->own, rank)
        bytes += (*rank)->source->facts.bytes;
    if (job->options.verbose)
        message_print("task %d of %d reads %zu logs, %" PRId64 " bytes, with %d threads",
                      job->team.task, job->team.tasks, job->own.count, bytes, job->options.threads);
    progress_begin("reading logs", bytes);
    pool_run(job->options.threads, job->own.count, scan_one, job);
}

static void match_one(void *context, size_t item)
{
    struct job *job = context;
    match_rank(job, job->own.items[item]);
}

static void match_messages(struct job *job)
{
    route_deliver(job);
    int64_t sends = 0;
    VEC_EACH (&job->own, rank)
        VEC_EACH (&(*rank)->inbox, letter)
            sends += letter->count;
    progress_begin("matching messages", sends);
    pool_run(job->options.threads, job->own.count, match_one, job);
}

static void note_incomplete_ranks(struct job *job)
{
    VEC(int) ranks = {0};
    VEC_EACH (&job->ranks, rank)
        if (!rank->summary.complete)
            VEC_PUSH(&ranks, rank->number);
    if (ranks.count) {
        char *names = notes_name_ranks(ranks.items, ranks.count);
        notes_add(&job->notes, NONE,
                  "no normal end was logged for %s: killed, crashed or still "
                  "running",
                  names);
        free(names);
    }
    VEC_FREE(&ranks);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void announce(const struct job *job)
{
    int64_t ranks = (int64_t)job->ranks.count, calls = job->rows[TABLE_MPI];
    int64_t messages = job->rows[TABLE_MESSAGES], kernels = job->rows[TABLE_KERNELS];
    char *path = memory_checked(text_shell_word(job->options.output));
    message_print("wrote %s (%" PRId64 " rank%s, %" PRId64 " MPI row%s, %" PRId64 " message%s, "
                  "%" PRId64 " kernel%s); next: mpiprof report %s%s",
                  job->options.output, ranks, plural(ranks), calls, plural(calls), messages,
                  plural(messages), kernels, plural(kernels), *path == '-' ? "./" : "", path);
    free(path);
}

/* The timeline is dated to before the logs were opened, so one that grew since counts as newer. */
static int run_stages(struct job *job)
{
    struct timespec as_of;
    clock_gettime(CLOCK_REALTIME_COARSE, &as_of); /* as files are dated */
    progress_begin("finding logs", 0);
    if (survey_folder(&job->sources, job->options.folder, job->team, job->options.threads) < 0 ||
        choose_logs(job) < 0)
        return -1;
    struct writer *writer = job->team.task == 0 ? writer_create(job->options.output) : NULL;
    if (team_any(job->team.task == 0 && !writer))
        return -1;

    progress_begin("resolving names", 0);
    catalog_build(job);
    read_logs(job);
    match_messages(job);
    progress_begin("aligning clocks", 0);
    agree_on_rows(job);
    struct emit *emit = emit_begin(job, writer);
    agree_on_time(job);
    emit_finish(emit);
    if (!writer)
        return 0;

    note_incomplete_ranks(job);
    notes_sort(&job->notes);
    describe_job(job, writer);
    progress_end();
    int result = writer_finish(writer, as_of);
    if (job->options.verbose)
        message_print("task 0 kept %" PRId64 " bytes in scratch files", scratch_file_bytes());
    if (result == 0)
        notes_print(&job->notes);
    if (result == 0 && !job->options.quiet)
        announce(job);
    return result;
}

static void job_free(struct job *job)
{
    for (int number = 0; job->by_number && number < job->size; number++) {
        struct rank *rank = job->by_number[number];
        if (!rank)
            continue;
        for (enum table table = 0; table < TABLE_COUNT; table++)
            tape_clear(&rank->tables[table]);
        VEC_FREE(&rank->series);
        if (!rank->source)
            free(rank);
    }
    if (job->solution)
        clock_solution_free(job->solution);
    free(job->by_number);
    free(job->lines);
    VEC_FREE(&job->ranks);
    VEC_FREE(&job->own);
    survey_free(&job->sources);
    catalog_free(&job->catalog);
    intern_free(&job->clocks);
    notes_free(&job->notes);
}

int merge_folder(struct merge_options options, struct team team)
{
    struct job job = {options, team};
    char *output = memory_copy_text(options.output);
    const char *temporary = getenv("TMPDIR");
    const char *const chosen[] = {options.scratch, NULL};
    const char *const usual[] = {dirname(output), temporary ? temporary : "/tmp", NULL};
    scratch_open(options.scratch ? chosen : usual, options.memory_bytes);
    signal(SIGXFSZ, SIG_IGN); /* so that a file size limit is an error that we can explain */
    if (team.task == 0)
        progress_show(options.verbose);
    int result = run_stages(&job);
    job_free(&job);
    scratch_close();
    free(output);
    return result;
}
