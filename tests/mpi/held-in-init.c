/* A job that aborts while rank 1 is still inside MPI_Init. Built with -DTOOL, this is the PMPI
 * library that holds it there. */
#include <mpi.h>
#include <unistd.h>

#ifdef TOOL
int MPI_Init(int *argc, char ***argv)
{
    int rank, result = PMPI_Init(argc, argv);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    usleep(rank == 1 ? 60000000 : 100000);
    return result;
}
#else
int main(void)
{
    MPI_Init(NULL, NULL);
    return MPI_Abort(MPI_COMM_WORLD, 3);
}
#endif
