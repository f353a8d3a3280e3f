#include "launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "launch/worker.h"

/* What the ranks that one Hydra mpiexec has started have in common. */
/* Nothing is ever sent on PMI_FD. Hydra takes a process that has spoken there for an MPI process,
 * and kills all the others if it ends without MPI_Finalize.
 *
 * Should two launches get one name, the merge tells them apart as two programs of one launch. */

/* The proxy made the socket pair, so this finds it behind any number of wrapper scripts. */
static size_t read_proxy_arguments(int pmi_fd, char *arguments, size_t size)
{
    struct ucred proxy;
    char path[32];
    if (getsockopt(pmi_fd, SOL_SOCKET, SO_PEERCRED, &proxy, &(socklen_t){sizeof proxy}) < 0)
        return 0;
    snprintf(path, sizeof path, "/proc/%d/cmdline", (int)proxy.pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, arguments, size);
    close(fd);
    return length > 0 ? (size_t)length : 0;
}

static const char *value_of(const char *option, const char *arguments, size_t length)
{
    for (const char *word = arguments; word < arguments + length; word += strlen(word) + 1)
        if (strcmp(word, option) == 0)
            return word + strlen(word) + 1;
    return "";
}

/* A text that names the launch, valid until the next call. `pmi_fd` is the rank's PMI_FD, or -1. */
/* Every node's proxy is told the host and port of mpiexec, and the number of its process group. */
static const char *hydra_launch_name(int pmi_fd)
{
    static char name[512];
    const char *intel_name = getenv("I_MPI_HYDRA_UUID");
    if (intel_name)
        return intel_name;
    char arguments[4096] = "";
    size_t length = read_proxy_arguments(pmi_fd, arguments, sizeof arguments - 2);
    snprintf(name, sizeof name, "%.400s %.20s", value_of("--control-port", arguments, length),
             value_of("--pgid", arguments, length));
    return name;
}

/* Rank and launch id */

/* The first row whose marker is set applies: mpirun in a batch job inherits Slurm's variables. */
static const struct {
    enum launcher launcher;
    const char *name, *marker, *rank, *local_rank, *size;
} launchers[] = {
    {LAUNCHER_MPIRUN, "mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"},
    {LAUNCHER_HYDRA, "hydra", "MPI_LOCALRANKID", "PMI_RANK", "MPI_LOCALRANKID", "PMI_SIZE"},
    {LAUNCHER_SRUN, "srun", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_LOCALID",
     "SLURM_STEP_NUM_TASKS"},
};

enum { LAUNCHER_ROWS = sizeof launchers / sizeof *launchers };

/* Slurm's batch and interactive steps have numbers above INT_MAX, and so count as no step. */
int launch_number(const char *variable, int fallback)
{
    const char *text = getenv(variable);
    int64_t number;
    return text && units_parse_count(text, &number) && number <= INT_MAX ? (int)number : fallback;
}

/* Keeps a name fit to be part of a file's. */
static void make_plain(char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    while (*(name += strspn(name, plain)))
        *name = '_';
}

void launch_detect(struct launch *launch)
{
    *launch = (struct launch){.size = 1, .pmi = ""};
    gethostname(launch->host, sizeof launch->host - 1);
    make_plain(launch->host);
    for (int i = 0; i < LAUNCHER_ROWS && !launch->launcher; i++) {
        if (launch_number(launchers[i].marker, -1) < 0)
            continue;
        launch->launcher = launchers[i].launcher;
        launch->rank = launch_number(launchers[i].rank, 0);
        launch->local_rank = launch_number(launchers[i].local_rank, 0);
        launch->size = launch_number(launchers[i].size, 1);
        launch->pmi = getenv("PMIX_RANK") ? "pmix" : getenv("PMI_FD") ? "pmi2" : "";
    }
    launch->tasks = launch->size;
    worker_detect(launch);
}

const char *launch_launcher_name(const struct launch *launch)
{
    for (int i = 0; i < LAUNCHER_ROWS; i++)
        if (launchers[i].launcher == launch->launcher)
            return launchers[i].name;
    return "none";
}

static bool identify_by_slurm(struct launch *launch)
{
    const char *job = getenv("SLURM_JOB_ID");
    int step = launch_number("SLURM_STEP_ID", -1),
        restarts = launch_number("SLURM_RESTART_COUNT", 0);
    if (!job || step < 0)
        return false;
    snprintf(launch->id, sizeof launch->id, restarts ? "%.32s.%d-r%d" : "%.32s.%d", job, step,
             restarts);
    return true;
}

static bool identify_by_text(struct launch *launch, const char *text)
{
    if (text)
        snprintf(launch->id, sizeof launch->id, "%010" PRIx64, hash_text(0, text) >> 24);
    return text != NULL;
}

static void identify_alone(struct launch *launch)
{
    char date[32];
    struct tm local;
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &local));
    snprintf(launch->id, sizeof launch->id, "%s-%.*s-%d", date, (int)strcspn(launch->host, "."),
             launch->host, (int)getpid());
}

static bool identify_by_workers(struct launch *launch)
{
    char job[WORKER_TEXT_BYTES];
    worker_describe_job(launch, job);
    return identify_by_text(launch, job);
}

bool launch_widen_id(struct launch *launch)
{
    return worker_spans_launches(launch) && identify_by_workers(launch);
}

void launch_identify(struct launch *launch)
{
    bool known = false;
    if (launch->is_worker && (launch->launcher == LAUNCHER_NONE || worker_spans_launches(launch)))
        known = identify_by_workers(launch);
    else if (launch->launcher == LAUNCHER_MPIRUN)
        known = identify_by_text(launch, getenv("OMPI_MCA_orte_precondition_transports")) ||
                identify_by_text(launch, getenv("PMIX_NAMESPACE"));
    else if (launch->launcher != LAUNCHER_NONE)
        known = identify_by_slurm(launch);
    if (!known && launch->launcher == LAUNCHER_HYDRA)
        known = identify_by_text(launch, hydra_launch_name(launch_number("PMI_FD", -1)));
    if (!known)
        identify_alone(launch);
    make_plain(launch->id);
}

void launch_clock_id(const struct launch *launch, char id[CLOCK_ID_BYTES])
{
    char boot[40] = "", time_namespace[48] = "";
    int saved_errno = errno;
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, boot, sizeof boot - 1) > 0)
        boot[strcspn(boot, "\n")] = '\0';
    if (fd >= 0)
        close(fd);
    if (readlink("/proc/self/ns/time", time_namespace, sizeof time_namespace - 1) < 0)
        time_namespace[0] = '\0';
    snprintf(id, CLOCK_ID_BYTES, "%s %s %s", launch->host, boot, time_namespace);
    errno = saved_errno;
}

int launch_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}
