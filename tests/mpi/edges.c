/* Uses of MPI at which the wrappers could harm a program. The argument names one. */
#include <fenv.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void free_objects(const char *name)
{
    MPI_Comm comm;
    MPI_File file;
    MPI_Win window;
    void *base;
    for (int round = 0; round < 3; round++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, comm, &base, &window);
        MPI_Win_free(&window);
        if (!MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file))
            MPI_File_close(&file);
        MPI_Comm_free(&comm);
    }
}

static void poll_and_sleep(void)
{
    int found;
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 20; i++) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        usleep(300);
    }
    printf("flags %d\n", fetestexcept(FE_ALL_EXCEPT));
}

static void make_graphs(void)
{
    enum { EDGES = 26 };
    int peers[EDGES] = {0}, weights[EDGES] = {0}, out[EDGES] = {0}, in[EDGES];
    for (int round = 0; round < 20000; round++) {
        MPI_Comm graph;
        MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, EDGES, peers, weights, EDGES, peers, weights,
                                       MPI_INFO_NULL, 0, &graph);
        MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, graph);
        MPI_Comm_free(&graph);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "free") == 0)
        free_objects(argc > 2 ? argv[2] : "out?token=sesame");
    else if (strcmp(argv[1], "poll") == 0)
        poll_and_sleep();
    else
        make_graphs();
    return MPI_Finalize();
}
