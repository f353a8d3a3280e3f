/* Ten steps, in which rank 2 works for 50 ms and the others for 10, and all then meet. Each rank
 * prints its number and how long it worked, in ms. The argument says what threads there are:
 *
 *   listeners   on every rank, one that sits in MPI_Recv until the end
 *   listener    the same, on rank 2 alone
 *   pollers     on every rank, one that probes and sleeps
 *   workers     two that each take the steps, on a communicator of their own; the main one idles */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 10, STOP = 99 };

struct worker {
    MPI_Comm comm;
    double worked_s;
};

static int rank;

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int step = 0, sum; step < STEPS; step++) {
        double start_s = MPI_Wtime();
        usleep(rank == 2 ? 50000 : 10000);
        worker->worked_s += MPI_Wtime() - start_s;
        MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, worker->comm);
    }
    return NULL;
}

static void *await_stop(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, STOP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *poll_for_stop(void *unused)
{
    for (int has_come = 0; !has_come; usleep(200))
        MPI_Iprobe(MPI_ANY_SOURCE, STOP, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
    return await_stop(unused);
}

int main(int argc, char **argv)
{
    int level;
    pthread_t threads[2];
    struct worker workers[2] = {{MPI_COMM_WORLD}, {MPI_COMM_WORLD}};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "workers")) {
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[1].comm);
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, work, &workers[i]);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    } else if (strcmp(argv[1], "listener") != 0 || rank == 2) {
        pthread_create(threads, NULL, strcmp(argv[1], "pollers") ? await_stop : poll_for_stop,
                       NULL);
        work(workers);
        MPI_Send(NULL, 0, MPI_INT, rank, STOP, MPI_COMM_WORLD);
        pthread_join(threads[0], NULL);
    } else {
        work(workers);
    }
    MPI_Finalize();
    printf("%d %.3f\n", rank, 1e3 * workers[0].worked_s);
    return 0;
}
