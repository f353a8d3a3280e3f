/* messages CASE: rank 0 exchanges a message with rank 1, which stays away from MPI for 150 ms. */
#include <mpi.h>

#include "tests/waits/timing.h"

#define WORLD MPI_COMM_WORLD

enum { STEPS = 2, AWAY_MS = 150 };

static char buffer[1 << 18];
static int rank;
static double waited_ms;

/* The receive is posted in good time. */
static void posted_early(int bytes)
{
    MPI_Request request;
    if (rank)
        MPI_Irecv(buffer, bytes, MPI_CHAR, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    sleep_ms(rank ? AWAY_MS : 5);
    if (rank)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    else
        TIMED(&waited_ms, MPI_Send(buffer, bytes, MPI_CHAR, 1, 0, WORLD));
}

/* Open MPI holds up a send of this size until its receiver makes a call, here an unrelated one. */
static void posted_late(void)
{
    int flag;
    MPI_Barrier(WORLD);
    sleep_ms(rank ? AWAY_MS : 5);
    if (!rank) {
        TIMED(&waited_ms, MPI_Send(buffer, 512, MPI_CHAR, 1, 0, WORLD));
        return;
    }
    MPI_Iprobe(0, 1, WORLD, &flag, MPI_STATUS_IGNORE);
    sleep_ms(10);
    MPI_Recv(buffer, 512, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

#if MPI_VERSION >= 4
static void partitioned(void)
{
    MPI_Request request;
    if (rank)
        MPI_Psend_init(buffer, 1, 8, MPI_CHAR, 0, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(buffer, 1, 8, MPI_CHAR, 1, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Barrier(WORLD);
    if (rank) {
        sleep_ms(AWAY_MS);
        MPI_Pready(0, request);
    }
    for (int arrived = rank; !arrived;)
        TIMED(&waited_ms, sleep_ms(0.1), MPI_Parrived(request, 0, &arrived));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}
#endif

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        if (IS(argv[1], "large") || IS(argv[1], "tiny"))
            posted_early(IS(argv[1], "tiny") ? 1 : sizeof buffer);
        else if (IS(argv[1], "unrelated"))
            posted_late();
#if MPI_VERSION >= 4
        else
            partitioned();
#endif
    }
    tell_wait(rank, waited_ms);
    return MPI_Finalize();
}
