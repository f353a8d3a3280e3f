/* absent CALL: rank 1 is a little slow, and then rank 2 never comes to the others' CALL. */
#include <mpi.h>
#include <signal.h>

#include "tests/waits/timing.h"

#define WORLD MPI_COMM_WORLD

int main(int argc, char **argv)
{
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    sleep_ms(rank == 1 ? 10 : 0);
    MPI_Barrier(WORLD);
    if (rank == 2) {
        sleep_ms(1200);
        raise(SIGKILL);
    }
    if (IS(argv[1], "Barrier"))
        MPI_Barrier(WORLD);
    else /* 0 waits for 1, and both 1 and 3 for 2 */
        MPI_Recv(&value, 1, MPI_INT, rank ? 2 : 1, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
