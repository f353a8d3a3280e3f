/* named_files NAME: opens a file that does not exist, then two at once, which it uses in the other
 * order; writes a file for each of three steps; and gives each rank a file of its own. */
#include <mpi.h>
#include <stdio.h>

enum { WRITING = MPI_MODE_CREATE | MPI_MODE_WRONLY };

static char data[100000];

static MPI_File opened(MPI_Comm comm, const char *name)
{
    MPI_File file;
    if (MPI_File_open(comm, name, WRITING, MPI_INFO_NULL, &file) != MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return file;
}

int main(int argc, char **argv)
{
    int rank;
    char name[32];
    MPI_File file;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) ==
        MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, 1);

    MPI_File first = opened(MPI_COMM_WORLD, argv[1]), second = opened(MPI_COMM_WORLD, "second");
    for (int i = 0; i < 2; i++)
        MPI_File_iwrite_at(second, 16L * rank + 8L * i, data, 8, MPI_BYTE, &requests[i]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_File_write_at(first, rank, data, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_sync(first);
    MPI_File_close(&first);
    MPI_File_close(&second);

    for (int step = 9; step < 12; step++) {
        snprintf(name, sizeof name, "step%d.h5", step);
        file = opened(MPI_COMM_WORLD, name);
        MPI_File_write_at_all(file, (MPI_Offset)sizeof data * rank, data, sizeof data, MPI_BYTE,
                              MPI_STATUS_IGNORE);
        MPI_File_close(&file);
    }
    snprintf(name, sizeof name, "rank%d", rank);
    file = opened(MPI_COMM_SELF, name);
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
