/* polling CALL PAUSE: rank 0 polls with CALL for what rank 1 does every 120 ms, and between its
 * polls does PAUSE. */
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>

#include "tests/waits/timing.h"

#ifdef WITH_RANGES
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)0
#define nvtxRangePop() (void)0
#endif

#define WORLD MPI_COMM_WORLD

enum { STEPS = 2, STEP_MS = 120 };

static const char *call;
static MPI_Request request = MPI_REQUEST_NULL;
static MPI_Message message;
static int value;

enum poll_call { TEST, TESTALL, TESTANY, TESTSOME, IPROBE, IMPROBE, GET_STATUS, TWO_PLACES };

static enum poll_call call_named(const char *name)
{
    const char *const names[] = {"Test",   "Testall", "Testany",    "Testsome",
                                 "Iprobe", "Improbe", "get_status", "two_places"};
    enum poll_call found = TEST;
    while (!IS(names[found], name))
        found++;
    return found;
}

static bool succeeds(enum poll_call with)
{
    int flag = 0, index;
    if (with == TWO_PLACES)
        MPI_Iprobe(1, 99, WORLD, &flag, MPI_STATUS_IGNORE);
    if (with == TEST || with == TWO_PLACES)
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    else if (with == TESTALL)
        MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);
    else if (with == TESTANY)
        MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE);
    else if (with == TESTSOME)
        MPI_Testsome(1, &request, &flag, &index, MPI_STATUSES_IGNORE);
    else if (with == IPROBE)
        MPI_Iprobe(1, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    else if (with == IMPROBE)
        MPI_Improbe(1, 0, WORLD, &flag, &message, MPI_STATUS_IGNORE);
    else
        MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

static void poll_until_done(enum poll_call with, const char *pause)
{
    double sleep = IS(pause, "sleep") ? 0.1 : IS(pause, "nap") ? 25 : 0;
    double compute = IS(pause, "compute") ? 0.5 : 0;
    bool yields = IS(pause, "yield");
    while (!succeeds(with)) {
        nvtxRangePushA("turn");
        if (sleep)
            sleep_ms(sleep);
        else if (compute)
            compute_ms(compute);
        else if (yields)
            sched_yield();
        nvtxRangePop();
    }
}

static void receive(const char *pause, double *waited_ms)
{
    enum poll_call with = call_named(call);
    if (with != IPROBE && with != IMPROBE)
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    TIMED(waited_ms, poll_until_done(with, pause));
    if (with == IPROBE)
        MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    else if (with == IMPROBE)
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    else
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int rank;
    double waited_ms = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    call = argv[1];
    MPI_Barrier(WORLD);
    for (int step = 0; step < STEPS; step++) {
        if (rank == 0) {
            receive(argv[2], &waited_ms);
        } else {
            sleep_ms(STEP_MS);
            MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        }
    }
    tell_wait(rank, waited_ms);
    return MPI_Finalize();
}
