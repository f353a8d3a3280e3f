/* stalled [killed]: a ring of every kind of traffic, of which a part goes by while slow_disk.c
 * holds the disk. A message's size, and a collective's, tells which one it is. With "killed" the
 * ranks never reach MPI_Finalize. MPI_Pcontrol makes windows, for a run that wants them. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZES = 251, BATCH = 8, STEPS = 1000, BACKLOG_CALLS = 1000000 };
enum { PLAIN, WILD, PERSISTENT, BOTH, STANDING };

static char out[SIZES], in[BATCH][SIZES];
static int next, last, step;
static MPI_Request persistent[2];

static void take_step(void)
{
    MPI_Request requests[2 * BATCH];
    int size = 1 + step++ % SIZES;
    for (int i = 0; i < BATCH; i++) {
        MPI_Irecv(in[i], SIZES, MPI_CHAR, last, PLAIN, MPI_COMM_WORLD, &requests[i]);
        MPI_Isend(out, 1 + (step * BATCH + i) % SIZES, MPI_CHAR, next, PLAIN, MPI_COMM_WORLD,
                  &requests[BATCH + i]);
    }
    MPI_Waitall(2 * BATCH, requests, MPI_STATUSES_IGNORE);
    MPI_Isend(out, size, MPI_CHAR, next, WILD, MPI_COMM_WORLD, requests);
    MPI_Recv(in, SIZES, MPI_CHAR, MPI_ANY_SOURCE, WILD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Startall(2, persistent);
    MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, size, MPI_CHAR, next, BOTH, in, SIZES, MPI_CHAR, last, BOTH, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Allreduce(out, in, size, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
}

static void take_steps(int count)
{
    for (int i = 0; i < count; i++)
        take_step();
}

int main(int argc, char **argv)
{
    int rank, size, word;
    MPI_Request standing;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size;
    last = (rank + size - 1) % size;
    MPI_Pcontrol(1);
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, STANDING, MPI_COMM_WORLD, &standing);
    MPI_Recv_init(in, 1, MPI_CHAR, last, PERSISTENT, MPI_COMM_WORLD, &persistent[0]);
    MPI_Send_init(out, 1, MPI_CHAR, next, PERSISTENT, MPI_COMM_WORLD, &persistent[1]);
    take_steps(10);

    close(open("held", O_CREAT | O_WRONLY | O_CLOEXEC, 0600));
    for (int i = 0; i < BACKLOG_CALLS; i++)
        MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    take_steps(STEPS);
    unlink("held");
    usleep(500000);
    take_steps(STEPS);

    MPI_Pcontrol(0);
    take_steps(10);
    MPI_Pcontrol(1);
    take_steps(SIZES);
    if (argc > 1) {
        sleep(1); /* for the writer */
        _exit(0);
    }
    MPI_Send(&rank, 1, MPI_INT, next, STANDING, MPI_COMM_WORLD);
    MPI_Wait(&standing, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
