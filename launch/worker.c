#include "launch/worker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"

static const char *text_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

void worker_describe_variables(char text[WORKER_TEXT_BYTES])
{
    snprintf(text, WORKER_TEXT_BYTES, "%.20s/%.20s/%.20s/%.200s", text_in("RANK"),
             text_in("LOCAL_RANK"), text_in("WORLD_SIZE"), text_in("TORCHELASTIC_RUN_ID"));
}

static bool were_set_under_mpiprof(void)
{
    char now[WORKER_TEXT_BYTES];
    const char *seen = getenv(WORKER_SEEN_VARIABLE);
    worker_describe_variables(now);
    return seen && strcmp(seen, now) != 0;
}

/* Torchrun marks its workers, and tells on how many nodes it runs. Other starters are believed only
 * if there are more workers than tasks. */
void worker_detect(struct launch *launch)
{
    int rank = launch_number("RANK", -1), local_rank = launch_number("LOCAL_RANK", -1);
    int size = launch_number("WORLD_SIZE", 0), agents = launch_number("GROUP_WORLD_SIZE", 0);
    if (rank < 0 || rank >= size || local_rank < 0 || local_rank > rank)
        return;
    bool is_marked = getenv("TORCHELASTIC_RUN_ID"), is_inside = were_set_under_mpiprof();
    if (is_inside ? !is_marked && size <= launch->tasks
                  : !is_marked || (launch->tasks > 1 && agents != launch->tasks))
        return;
    /* Each task may run a job of its own, with ranks from 0. */
    if (agents == 1 && launch->tasks > 1 && size <= INT_MAX / launch->tasks) {
        rank += launch->rank * size;
        local_rank += launch->local_rank * size;
        size *= launch->tasks;
    }
    launch->is_worker = true;
    launch->wraps_starter = is_inside;
    launch->rank = rank;
    launch->local_rank = local_rank;
    launch->size = size;
}

bool worker_spans_launches(const struct launch *launch)
{
    return launch->is_worker && launch->tasks == 1 &&
           launch_number("LOCAL_WORLD_SIZE", launch->size) < launch->size;
}

/* On one host, the agent's temporary folder tells one run from the next. */
void worker_describe_job(const struct launch *launch, char text[WORKER_TEXT_BYTES])
{
    const char *folder = text_in("TORCHELASTIC_ERROR_FILE"), *end = strstr(folder, "/attempt_");
    snprintf(text, WORKER_TEXT_BYTES, "%.100s %.100s %.20s %.32s %.*s",
             text_in("TORCHELASTIC_RUN_ID"), text_in("MASTER_ADDR"), text_in("MASTER_PORT"),
             text_in("SLURM_JOB_ID"),
             end && !worker_spans_launches(launch) ? (int)(end - folder) : 0, folder);
}

static size_t read_start(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    length = length > 0 ? length : 0;
    text[length] = '\0';
    return (size_t)length;
}

/* Distributions add suffixes, as in mpirun.openmpi and mpiexec.hydra. */
static bool is_mpi_launcher(const char *program)
{
    static const char *const names[] = {"mpirun",  "mpiexec", "orterun", "orted",
                                        "prterun", "prted",   "prte",    "hydra_pmi_proxy"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcspn(program, ".") == strlen(names[i]) &&
            strncmp(program, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* Python's command line has the script or the module after its own options. */
bool worker_is_agent(const struct launch *launch)
{
    static const char *const names[] = {"torchrun", "torch.distributed.run",
                                        "torch.distributed.launch"};
    char words[PATH_MAX];
    size_t length = read_start("/proc/self/cmdline", words, sizeof words), at = strlen(words) + 1;
    if (is_mpi_launcher(path_base_name(words)))
        return true;
    while (at < length && words[at] == '-')
        at += strlen(words + at) + 1;
    if (launch->is_worker || at >= length || !strstr(words, "python"))
        return false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(path_base_name(words + at), names[i]) == 0)
            return true;
    return false;
}

struct log_worker worker_ancestors(void)
{
    char path[48], status[512];
    snprintf(path, sizeof path, "/proc/%d/status", (int)getppid());
    read_start(path, status, sizeof status);
    const char *line = strstr(status, "\nPPid:");
    return (struct log_worker){getppid(), line ? strtol(line + strlen("\nPPid:"), NULL, 10) : 0};
}
