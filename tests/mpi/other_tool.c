/* A PMPI tool such as a site may preload: it counts allreduces, and prints the count at the end.
 * It also wraps the calls that free an object. */
#include <mpi.h>
#include <stdio.h>

static int calls;

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    int code = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
    calls++;
    return code;
}

int MPI_Finalize(void)
{
    printf("the other tool saw %d\n", calls);
    fflush(stdout);
    return PMPI_Finalize();
}

int MPI_Comm_free(MPI_Comm *comm)
{
    return PMPI_Comm_free(comm) ? MPI_ERR_OTHER : MPI_SUCCESS;
}

int MPI_Win_free(MPI_Win *window)
{
    return PMPI_Win_free(window) ? MPI_ERR_OTHER : MPI_SUCCESS;
}

int MPI_File_close(MPI_File *file)
{
    return PMPI_File_close(file) ? MPI_ERR_OTHER : MPI_SUCCESS;
}
