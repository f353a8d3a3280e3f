#include "merge/input/choose.h"

#include <stdio.h>

#include "merge/input/programs.h"

enum { MAX_NAMED = 8 };

struct fault {
    char text[200];
};

static const char *plain_fault_of(const struct log_facts *facts)
{
    if (facts->is_usable)
        return "it is a spawned process's";
    if (facts->result == LOG_UNREADABLE)
        return strerror(facts->errnum);
    if (facts->result == LOG_FOREIGN)
        return "it is not an mpiprof log";
    return facts->bytes <= (int64_t)sizeof(struct log_header)
               ? "it is empty, as when the disk was full or the rank was killed at its start"
               : "its first records are cut off or damaged";
}

static struct fault fault_of(const struct log_facts *facts)
{
    struct fault fault;
    if (facts->result == LOG_TOO_NEW)
        snprintf(fault.text, sizeof fault.text,
                 "its format is newer (version %lld) than this mpiprof " MPIPROF_VERSION
                 " knows (%d); merge with the mpiprof that wrote it",
                 (long long)facts->version, LOG_VERSION);
    else if (facts->stop && !facts->is_usable)
        snprintf(fault.text, sizeof fault.text, "it ends before its first records: %s",
                 survey_name_stop(facts->stop));
    else if (facts->has_too_many_ranks)
        snprintf(fault.text, sizeof fault.text,
                 "its job has more than the %d ranks that mpiprof can merge", MAX_RANKS);
    else
        snprintf(fault.text, sizeof fault.text, "%s", plain_fault_of(facts));
    return fault;
}

/* The usable log that began last, of the launch that was asked for if any. */
static const struct log_facts *find_newest(const struct job *job)
{
    const struct log_facts *newest = NULL;
    VEC_EACH (&job->sources, source) {
        const struct log_facts *facts = &source->facts;
        bool is_wanted = !job->options.launch || strcmp(job->options.launch, facts->launch) == 0;
        if (facts->is_usable && is_wanted && !facts->world.spawned &&
            (!newest || facts->process.unix_ns >= newest->process.unix_ns))
            newest = facts;
    }
    return newest;
}

/* "4711.0, 4711.1", or NULL if there is no launch but `chosen`. The caller frees it. */
static char *name_other_launches(const struct job *job, const char *chosen)
{
    struct intern others = {0};
    VEC_EACH (&job->sources, source)
        if (source->facts.is_usable && !source->facts.world.spawned &&
            strcmp(source->facts.launch, chosen) != 0)
            intern_add(&others, source->facts.launch);
    char *list = NULL;
    for (size_t i = 0; i < others.texts.count && i <= MAX_NAMED; i++) {
        char *longer = memory_format("%s%s%s", list ? list : "", list ? ", " : "",
                                     i < MAX_NAMED ? others.texts.items[i] : "...");
        free(list);
        list = longer;
    }
    intern_free(&others);
    return list;
}

static void explain_no_launch(const struct job *job)
{
    const char *folder = job->options.folders[0];
    const char *rest = job->options.folders[1] ? " with the other folders" : "";
    char *others = name_other_launches(job, "");
    if (!job->sources.count)
        message_print("%s%s holds no logs (*" LOG_SUFFIX "); name the folder that a run under "
                      "mpiprof left. A program that makes no MPI, CUDA or NVTX call leaves none",
                      folder, rest);
    else if (others)
        message_print("%s%s holds no launch \"%s\"; it has %s", folder, rest, job->options.launch,
                      others);
    else
        message_print("no log in %s%s can be used. %s: %s", folder, rest,
                      job->sources.items[0].facts.name,
                      fault_of(&job->sources.items[0].facts).text);
    free(others);
}

static void note_other_logs(struct job *job, const char *launch)
{
    char *others = name_other_launches(job, launch);
    if (others)
        notes_add(&job->notes, NONE,
                  "merged launch %s; the folder also holds %s, which --launch ID would choose",
                  launch, others);
    free(others);
    size_t spawned = 0;
    VEC_EACH (&job->sources, source) {
        const struct log_facts *facts = &source->facts;
        spawned += facts->is_usable && facts->world.spawned;
        if (!facts->is_usable)
            notes_add(&job->notes, NONE, "left out %s: %s", facts->name, fault_of(facts).text);
    }
    if (spawned)
        notes_add(&job->notes, NONE,
                  "left out the logs of spawned processes (%zu), which are no "
                  "part of the launch",
                  spawned);
}

void choose_warn_of_unusable(const struct job *job)
{
    const struct log_facts *example = NULL;
    size_t count = 0;
    VEC_EACH (&job->sources, source) {
        count += !source->facts.is_usable;
        example = source->facts.is_usable ? example : &source->facts;
    }
    if (example)
        message_print("left out the logs that cannot be used (%zu), such as %s: %s", count,
                      example->name, fault_of(example).text);
}

static void note_absent_ranks(struct job *job)
{
    VEC(int) absent = {0};
    for (int rank = 0; rank < job->size; rank++)
        if (!job->by_number[rank])
            VEC_PUSH(&absent, rank);
    if (absent.count) {
        char *names = notes_name_ranks(absent.items, absent.count);
        notes_add(&job->notes, NONE,
                  "no log from %s (%zu of %d), so messages to and from there "
                  "have only one end; if those logs lie in other folders, name them all: "
                  "mpiprof merge DIR1 DIR2 ...",
                  names, absent.count, job->size);
        free(names);
    }
    VEC_FREE(&absent);
}

static void note_lonely_worlds(struct job *job)
{
    const struct log_facts *facts = &job->ranks.items[0].source->facts;
    const char *remedy = strcmp(facts->launcher, "srun") != 0 ? "start it with its own MPI's mpirun"
                         : strcmp(facts->mpi, "mpich") == 0   ? "start it with srun --mpi=pmi2"
                                                              : "start it with srun --mpi=pmix";
    notes_add(&job->notes, NONE,
              "the launcher started %d tasks, but each ran as an MPI job of one "
              "rank, so they never communicated; %s",
              job->size, remedy);
}

static int compare_largest_first(const void *a, const void *b)
{
    const struct rank *first = *(struct rank *const *)a, *second = *(struct rank *const *)b;
    int order = COMPARE(second->source->facts.bytes, first->source->facts.bytes);
    return order ? order : COMPARE(first->number, second->number);
}

static void index_ranks(struct job *job)
{
    job->by_number = memory_zeroed((size_t)job->size, sizeof *job->by_number);
    job->lines = memory_zeroed(job->ranks.count, sizeof *job->lines);
    VEC_EACH (&job->ranks, rank) {
        const struct log_facts *facts = &rank->source->facts;
        job->by_number[rank->number] = rank;
        rank->clock =
            (int)intern_add(&job->clocks, *facts->clock_id ? facts->clock_id : facts->host);
        timebase_widen(&job->lines[rank->clock], &facts->line);
        if (job_owns(job, rank))
            VEC_PUSH(&job->own, rank);
    }
    VEC_SORT(&job->own, compare_largest_first);
}

int choose_logs(struct job *job)
{
    const struct log_facts *newest = find_newest(job);
    if (!newest) {
        if (job->team.task == 0)
            explain_no_launch(job);
        return -1;
    }
    note_other_logs(job, newest->launch);
    if (programs_choose(job, newest->launch) < 0)
        return -1;
    index_ranks(job);
    if (job->has_lonely_worlds && !job->ranks.items[0].source->facts.is_worker)
        note_lonely_worlds(job);
    note_absent_ranks(job);
    return 0;
}
