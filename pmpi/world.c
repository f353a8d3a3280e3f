#include "pmpi/world.h"

#include <errno.h>
#include <stdlib.h>

#include "pmpi/comms.h"
#include "record/hazard.h"
#include "record/lock.h"
#include "record/recorder.h"

enum { MAX_SESSIONS = 64 };

static struct lock lock = LOCK_INITIALIZER;
static abi_session sessions[MAX_SESSIONS];
static int session_count;

static bool session_group(MPI_Group *group)
{
    lock_take(&lock);
    bool open = session_count > 0;
    abi_session session = sessions[0];
    lock_release(&lock);
    return open && real_mpi.Group_from_session_pset &&
           real_mpi.Group_from_session_pset(session, "mpi://WORLD", group) == MPI_SUCCESS;
}

bool world_group(MPI_Group *group)
{
    int initialized = 0, finalized = 0;
    real_mpi.Initialized(&initialized);
    real_mpi.Finalized(&finalized);
    return initialized && !finalized ? real_mpi.Comm_group(MPI_COMM_WORLD, group) == MPI_SUCCESS
                                     : session_group(group);
}

static void record_library(void)
{
    static char version[8192]; /* the largest MPI_MAX_LIBRARY_VERSION_STRING of any ABI */
    int length;
    real_mpi.Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    for (char *tab = version; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    recorder_condition("mpi_library", "%s", version);
}

/* MPICH under the wrong kind of PMI does this without a word. */
static void check_size(int size)
{
    const struct launch *launch = recorder_launch();
    if (size == 1 && launch->size > 1 && launch->launcher == LAUNCHER_SRUN && !launch->is_worker)
        recorder_warn_for_job(
            "srun started %d tasks, but MPI made each a job of one rank; give srun the "
            "--mpi= that this MPI was built for (MPICH usually needs --mpi=pmi2)",
            launch->size);
}

static void record_world(bool spawned)
{
    static atomic_bool recorded;
    MPI_Group world;
    int rank = 0, size = 1;
    if (atomic_exchange(&recorded, true) || !world_group(&world))
        return;
    real_mpi.Group_rank(world, &rank);
    real_mpi.Group_size(world, &size);
    real_mpi.Group_free(&world);

    recorder_define(&(struct log_record){
        .kind = LOG_MPI_WORLD, .text = ABI_NAME, .mpi_world = {rank, size, spawned}});
    record_library();
    recorder_saw(SEEN_MPI);
    if (spawned) {
        recorder_set_rank(-1); /* so that no option that lists ranks takes it for one */
        return;
    }
    check_size(size);
    if (size > 1 || recorder_launch()->size == 1)
        recorder_set_rank(rank);
}

void world_begin(void)
{
    int saved_errno = errno, level = MPI_THREAD_MULTIPLE;
    MPI_Comm parent = MPI_COMM_NULL;
    real_mpi.Query_thread(&level);
    real_mpi.Comm_get_parent(&parent);
    hazard_mpi_thread = launch_thread_id();
    if (level > MPI_THREAD_FUNNELED)
        hazard_flags |= HAZARD_MPI_THREADS;

    record_world(parent != MPI_COMM_NULL);
    comms_add_rootless(1, MPI_COMM_WORLD, "MPI_COMM_WORLD");
    comms_add_rootless(2, MPI_COMM_SELF, "MPI_COMM_SELF");
    errno = saved_errno;
}

void world_begin_session(abi_session session)
{
    int saved_errno = errno;
    hazard_flags |= HAZARD_MPI_THREADS;
    lock_take(&lock);
    if (session_count < MAX_SESSIONS)
        sessions[session_count++] = session;
    lock_release(&lock);
    record_world(false);
    errno = saved_errno;
}

void world_end_session(const abi_session *session)
{
    if (!session || !recorder_is_active())
        return;
    lock_take(&lock);
    for (int i = 0; i < session_count; i++)
        if (sessions[i] == *session)
            sessions[i] = sessions[--session_count];
    lock_release(&lock);
}
