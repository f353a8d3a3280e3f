/* The least that any tracer can do: two readings of the cycle counter, a 32-byte store, and a write
 * for each MiB. Preloaded into bench/calls.c, on one thread. It writes floor.out. */
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include "arch/arch.h"

struct event {
    int64_t start, end, function, count;
};

static struct event events[(1 << 20) / sizeof(struct event)];
static size_t used;

static int record(int code, int64_t start, int function, int count)
{
    static int fd = -1;
    events[used++] = (struct event){start, arch_counter(), function, count};
    if (used == sizeof events / sizeof *events) {
        fd = fd < 0 ? open("floor.out", O_WRONLY | O_CREAT | O_TRUNC, 0666) : fd;
        used = 0;
        if (write(fd, events, sizeof events) != sizeof events)
            return MPI_ERR_OTHER;
    }
    return code;
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    int64_t start = arch_counter();
    return record(PMPI_Irecv(buf, count, datatype, source, tag, comm, request), start, 0, count);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    int64_t start = arch_counter();
    return record(PMPI_Isend(buf, count, datatype, dest, tag, comm, request), start, 1, count);
}

int MPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses)
{
    int64_t start = arch_counter();
    return record(PMPI_Waitall(count, array_of_requests, array_of_statuses), start, 2, count);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    int64_t start = arch_counter();
    return record(PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm), start, 3, count);
}
