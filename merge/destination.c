#include "merge/destination.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/outfile.h"
#include "merge/earlier.h"

static bool is_taken(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static enum merge_result refuse(const char *path, int errnum, const char *cause)
{
    message_error(errnum,
                  "%s %s; it is left alone: rename it, or give the timeline another name with "
                  "mpiprof merge DIR -o FILE",
                  path, cause);
    return MERGE_FAILED;
}

/* `*timeline` stays NULL if there is nothing to lose: no file, an empty one as mktemp makes, or a
 * timeline too damaged to open. */
static enum merge_result open_present(const struct merge_options *options,
                                      struct timeline **timeline)
{
    const char *path = options->output;
    struct stat status;
    enum timeline_fault fault;
    *timeline = NULL;
    bool exists = stat(path, &status) == 0;
    if (outfile_is_stream(path) || (exists && !S_ISREG(status.st_mode)))
        return refuse(path, 0, "is not a regular file");
    if (!exists || !status.st_size)
        return MERGE_WANTED;
    *timeline = timeline_try(path, &fault);
    if (*timeline || fault == TIMELINE_DAMAGED)
        return MERGE_WANTED;
    if (fault == TIMELINE_UNREADABLE && options->is_for_reader) { /* as a colleague's may be */
        message_error(errno, "cannot read %s; merging the logs into a temporary timeline", path);
        return MERGE_NOT_STORED;
    }
    if (fault == TIMELINE_UNREADABLE)
        return refuse(path, errno, "exists, and cannot be read");
    return refuse(path, 0,
                  fault == TIMELINE_TOO_NEW ? "is a timeline of a newer mpiprof"
                                            : "is not an mpiprof timeline, or is cut short");
}

enum merge_result destination_check(const struct merge_options *options)
{
    struct timeline *timeline;
    enum merge_result result = open_present(options, &timeline);
    timeline_close(timeline);
    return result;
}

enum merge_result destination_fail(const struct job *job, int errnum)
{
    bool is_for_reader = job->options.is_for_reader;
    message_error(errnum, "cannot write %s; %s", job->options.output,
                  is_for_reader ? "trying a temporary folder"
                                : "make room, or choose another place with -o");
    return is_for_reader ? MERGE_NOT_STORED : MERGE_FAILED;
}

/* Other runs of the same folder */

/* Whether the output is DIR.h5, which serves every run that logs to DIR. */
static bool is_folders_own(const struct job *job)
{
    struct stat own, output;
    char *path = schema_path_for(job->options.folders[0]);
    bool is_own = strcmp(path, job->options.output) == 0 ||
                  (lstat(path, &own) == 0 && lstat(job->options.output, &output) == 0 &&
                   own.st_dev == output.st_dev && own.st_ino == output.st_ino);
    free(path);
    return is_own;
}

/* DIR.4711.0.31337.h5, by the launch and the first recorded rank's pid. The caller frees it. */
static char *name_aside(const struct job *job, const char *launch, int64_t pid, int attempt)
{
    char *own = schema_path_for(job->options.folders[0]), id[64], again[16] = "";
    snprintf(id, sizeof id, "%s", launch);
    for (char *slash = id; (slash = strchr(slash, '/'));)
        *slash = '_';
    if (attempt > 1)
        snprintf(again, sizeof again, "-%d", attempt);
    char *path = memory_format("%.*s.%s.%lld%s.h5", (int)(strlen(own) - strlen(".h5")), own, id,
                               (long long)pid, again);
    free(own);
    return path;
}

static int64_t first_pid(struct timeline *timeline)
{
    int64_t rank = 0;
    while (rank < timeline_rows(timeline, TABLE_RANKS) &&
           !timeline_value(timeline, COL_RANKS_RECORDED, rank))
        rank++;
    return timeline_value(timeline, COL_RANKS_PID, rank);
}

/* Its logs may be gone, or its program rebuilt, so it may be all that is left of that run. */
static enum merge_result set_aside(const struct job *job, struct timeline *timeline)
{
    char *aside = NULL;
    for (int attempt = 1; !aside || is_taken(aside); attempt++) {
        free(aside);
        aside = name_aside(job, earlier_launch(timeline), first_pid(timeline), attempt);
    }
    enum merge_result result = MERGE_WANTED;
    if (rename(job->options.output, aside) == 0)
        message_print("%s was another run's timeline; that is now %s", job->options.output, aside);
    else if (errno != ENOENT) /* else another merge was quicker */
        result = destination_fail(job, errno);
    free(aside);
    return result;
}

/* This run's timeline may have been set aside before. */
static void bring_back(const struct job *job)
{
    const struct log_facts *facts = &job->ranks.items[0].source->facts;
    char *aside = name_aside(job, facts->launch, facts->process.pid, 1);
    enum timeline_fault fault;
    struct timeline *timeline = timeline_try(aside, &fault);
    struct earlier earlier = timeline ? earlier_compare(timeline, job, false) : (struct earlier){0};
    if (earlier.is_same_run && rename(aside, job->options.output) == 0)
        message_print("%s is %s again", aside, job->options.output);
    free(earlier.surplus);
    timeline_close(timeline);
    free(aside);
}

/* The same run */

static enum merge_result weigh(const struct job *job, struct earlier earlier, bool is_merged)
{
    const char *path = job->options.output;
    if (!earlier.lacks_some && earlier.is_unsure)
        return MERGE_WANTED;
    if (!earlier.lacks_some && job->options.is_for_reader && (!is_merged || earlier.surplus))
        return MERGE_DONE;
    if (!earlier.surplus)
        return MERGE_WANTED;
    if (!earlier.lacks_some) {
        message_print("kept %s, since the logs add nothing to it and it holds %s; to merge them "
                      "all the same, choose another file with -o",
                      path, earlier.surplus);
        return MERGE_DONE;
    }
    if (job->options.is_for_reader) {
        message_print("%s is out of date, but is kept since it holds %s; merging the logs into a "
                      "temporary timeline",
                      path, earlier.surplus);
        return MERGE_NOT_STORED;
    }
    message_print("cannot replace %s, since it holds %s; choose another file with -o, or if logs "
                  "lie in other folders, name them all",
                  path, earlier.surplus);
    return MERGE_FAILED;
}

static enum merge_result judge(const struct job *job, bool is_merged)
{
    struct timeline *timeline;
    enum merge_result result = open_present(&job->options, &timeline);
    if (!timeline)
        return result;
    struct earlier earlier = earlier_compare(timeline, job, is_merged);
    if (earlier.is_same_run && !timeline_failed(timeline))
        result = weigh(job, earlier, is_merged);
    else if (!timeline_failed(timeline) && is_folders_own(job))
        result = set_aside(job, timeline);
    free(earlier.surplus);
    timeline_close(timeline);
    return result;
}

static void borrow_sites(struct job *job, const char *path)
{
    enum timeline_fault fault;
    struct timeline *timeline = timeline_try(path, &fault);
    if (timeline)
        VEC_PUSH(&job->catalog.sites.earlier, timeline_read_symbols(timeline));
    timeline_close(timeline);
}

enum merge_result destination_prepare(struct job *job)
{
    char *own = schema_path_for(job->options.folders[0]);
    bool is_own = is_folders_own(job);
    borrow_sites(job, own);
    free(own);
    enum merge_result result = judge(job, false);
    if (result == MERGE_WANTED && is_own && !is_taken(job->options.output)) {
        bring_back(job);
        result = judge(job, false);
    }
    if (result == MERGE_WANTED)
        borrow_sites(job, job->options.output);
    return result;
}

enum merge_result destination_confirm(const struct job *job)
{
    return judge(job, true);
}
