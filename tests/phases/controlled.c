/* Twelve steps between calls of MPI_Pcontrol. Nothing else tells where one ends. */
#include <mpi.h>
#include <unistd.h>

int main(void)
{
    MPI_Init(NULL, NULL);
    for (int call = 0; call < 12 * 7; call++) {
        if (call % 7 == 0)
            MPI_Pcontrol(2);
        usleep(1000);
        MPI_Barrier(MPI_COMM_WORLD);
        if (call % 7 == 6)
            MPI_Pcontrol(-1);
    }
    return MPI_Finalize();
}
