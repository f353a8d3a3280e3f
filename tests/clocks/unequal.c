/* unequal oneway|silent: two ranks of which the second works for longer. In "oneway" the first
 * works 200 ms and sends a message, which the second takes after 1 s. In "silent" they work 720 ms
 * and 1 s, and send nothing. Each prints how many nanoseconds it really worked. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, word = 0;
    MPI_Init(&argc, &argv);
    double start = MPI_Wtime();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int talks = argc > 1 && strcmp(argv[1], "oneway") == 0;
    usleep(1000 * (rank ? 1000 : talks ? 200 : 720));
    printf("%.0f\n", 1e9 * (MPI_Wtime() - start));
    if (talks && rank)
        MPI_Recv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (talks)
        MPI_Send(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    return MPI_Finalize();
}
