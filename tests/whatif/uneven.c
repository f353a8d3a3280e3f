/* uneven PREPARE_0 PREPARE_1 FINISH: two ranks sleep that many ms in each of 15 steps. Each prints
 * the seconds that the steps took. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void sleep_for(const char *ms)
{
    nanosleep(&(struct timespec){.tv_nsec = strtol(ms, NULL, 10) * 1000000}, NULL);
}

static void prepare(const char *ms, int rank)
{
    sleep_for(ms);
    int received;
    MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &received, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void finish(const char *ms)
{
    sleep_for(ms);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = MPI_Wtime();
    for (int step = 0; step < 15; step++) {
        prepare(argv[1 + rank], rank);
        finish(argv[3]);
    }
    printf("%f\n", MPI_Wtime() - start);
    MPI_Finalize();
    return 0;
}
