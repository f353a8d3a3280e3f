/* neighbors TOPOLOGY FORM LATE: ranks 0 and 1 exchange data, and so do 2 and 3, on a duplicate of
 * the topology's communicator. Rank LATE comes 150 ms late. With LATE -1, ranks 2 and 3 both come
 * while the first pair is still moving a lot of data. */
#include <mpi.h>
#include <stdlib.h>

#include "tests/waits/timing.h"

#define WORLD MPI_COMM_WORLD

enum { STEPS = 2, MUCH = 32 << 20 };

static MPI_Comm pair_up(const char *topology, int rank)
{
    MPI_Comm pairs, copy;
    int partner = rank ^ 1, one = 1;
    if (IS(topology, "line")) /* here 1 and 2 are neighbours too */
        MPI_Cart_create(WORLD, 1, (int[]){4}, (int[]){0}, 0, &pairs);
    else if (IS(topology, "graph"))
        MPI_Graph_create(WORLD, 4, (int[]){1, 2, 3, 4}, (int[]){1, 0, 3, 2}, 0, &pairs);
    else if (IS(topology, "adjacent"))
        MPI_Dist_graph_create_adjacent(WORLD, 1, &partner, &one, 1, &partner, &one, MPI_INFO_NULL,
                                       0, &pairs);
    else /* "directed": only the even ranks receive */
        MPI_Dist_graph_create(WORLD, rank % 2, &rank, &one, &partner, &one, MPI_INFO_NULL, 0,
                              &pairs);
    MPI_Comm_dup(pairs, &copy);
    return copy;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm comm = pair_up(argv[1], rank);
    int late = atoi(argv[3]), count = late < 0 && rank < 2 ? MUCH : 1;
    char *out = calloc(2, count), *in = calloc(2, count);
    MPI_Request request = MPI_REQUEST_NULL;
#if MPI_VERSION >= 4
    if (IS(argv[2], "persistent"))
        MPI_Neighbor_alltoall_init(out, count, MPI_CHAR, in, count, MPI_CHAR, comm, MPI_INFO_NULL,
                                   &request);
#endif
    double waited_ms = 0;
    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(WORLD);
        if (late < 0 ? rank >= 2 : rank == late)
            sleep_ms(late < 0 ? 3 : 150);
        waited_ms -= now_ms();
        if (IS(argv[2], "blocking"))
            MPI_Neighbor_alltoall(out, count, MPI_CHAR, in, count, MPI_CHAR, comm);
        else if (request != MPI_REQUEST_NULL)
            MPI_Start(&request);
        else
            MPI_Ineighbor_alltoall(out, count, MPI_CHAR, in, count, MPI_CHAR, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        waited_ms += now_ms();
    }
    MPI_Barrier(WORLD);
    tell_wait(rank, waited_ms);
    free(out);
    free(in);
    return MPI_Finalize();
}
