/* analysis_cases NAME [mended]: small programs whose waits, faults and hangs are known.
 *
 * Work is sleep, so that the answers hold with more ranks than cores. The worked cases count in
 * units of 20 ms. */
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD

enum { UNIT_US = 20000 };

static int rank, size;
static bool mended;

static void work(long microseconds)
{
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

static void send_to(int peer)
{
    MPI_Send(&rank, 1, MPI_INT, peer, 7, WORLD);
}

static void receive_from(int peer)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, peer, 7, WORLD, MPI_STATUS_IGNORE);
}

static void imbalance(void)
{
    work((mended ? 25 : 10 * (rank + 1)) * UNIT_US);
    MPI_Barrier(WORLD);
}

static void straggler(void)
{
    for (int step = 0; step < 10; step++) {
        work(rank == 2 && !mended ? 3 * UNIT_US : UNIT_US);
        MPI_Barrier(WORLD);
    }
}

static void chain(void)
{
    if (mended)
        work(10 * UNIT_US);
    if (rank > 0)
        receive_from(rank - 1);
    if (!mended)
        work(10 * UNIT_US);
    if (rank + 1 < size)
        send_to(rank + 1);
}

static void waitall(void)
{
    if (rank > 0) {
        work((rank == 1 ? 5 : 9) * UNIT_US);
        send_to(0);
        return;
    }
    int values[2];
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 7, WORLD, &requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void reduce(void)
{
    int sum;
    work((rank == 0 ? 0 : rank == 1 ? 3 : 8) * UNIT_US);
    MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, WORLD);
}

/* Each rank talks to itself, so that how the ranks are scheduled plays no part. */
static void small_messages(void)
{
    enum { VALUES = 1000 };
    static double out[VALUES], in[VALUES];
    int each = mended ? VALUES : 1;
    for (int step = 0; step < 200; step++) {
        work(200);
        for (int i = 0; i < VALUES; i += each)
            MPI_Sendrecv(out + i, each, MPI_DOUBLE, rank, 0, in + i, each, MPI_DOUBLE, rank, 0,
                         WORLD, MPI_STATUS_IGNORE);
    }
}

static void halo(void)
{
    enum { BYTES = 48 << 20 };
    char *out = calloc(BYTES, 1), *in = calloc(BYTES, 1);
    for (int step = 0; step < 12 && in && out; step++) {
        MPI_Request requests[2];
        MPI_Irecv(in, BYTES, MPI_BYTE, (rank + size - 1) % size, 0, WORLD, &requests[0]);
        MPI_Isend(out, BYTES, MPI_BYTE, (rank + 1) % size, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        work(UNIT_US);
    }
    free(out);
    free(in);
}

/* Ranks 0 and 1 each receive first, and the others wait for them at a barrier. */
static void deadlock(void)
{
    if (rank < 2)
        receive_from(1 - rank);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"imbalance", imbalance}, {"straggler", straggler},
                 {"chain", chain},         {"waitall", waitall},
                 {"reduce", reduce},       {"small_messages", small_messages},
                 {"halo", halo},           {"deadlock", deadlock}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    mended = argc > 2;
    MPI_Barrier(WORLD);
    int ran = 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases && argc > 1; i++)
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            ran++;
        }
    MPI_Finalize();
    return ran ? 0 : 2;
}
