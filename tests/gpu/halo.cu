// For a CUDA-aware MPI. In each step every rank runs a kernel and passes device memory round the
// ring: one way with MPI_Sendrecv, and back with a loop of MPI_Testall. The steps are the range
// "solve", in which the program makes no copy of its own.
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>

#include "check.cuh"

constexpr int cells = 1 << 25, edge = 1 << 16, steps = 400;

__global__ void relax(float *y)
{
    y[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

static void step(float *y, float *halos, int left, int right)
{
    MPI_Request requests[2];
    relax<<<cells / 256, 256>>>(y);
    CHECK(cudaStreamSynchronize(nullptr));
    MPI_Sendrecv(y, edge, MPI_FLOAT, left, 0, halos, edge, MPI_FLOAT, right, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Irecv(halos + edge, edge, MPI_FLOAT, left, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(y + cells - edge, edge, MPI_FLOAT, right, 1, MPI_COMM_WORLD, &requests[1]);
    for (int is_done = 0; !is_done;)
        MPI_Testall(2, requests, &is_done, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    float *y = zeroed_on_device<float>(cells), *halos = zeroed_on_device<float>(2 * edge);
    step(y, halos, left, right); // makes the connections
    MPI_Barrier(MPI_COMM_WORLD);

    nvtxRangePushA("solve");
    for (int i = 0; i < steps; i++)
        step(y, halos, left, right);
    nvtxRangePop();

    bool is_right = fetch(halos) == steps + 1 && fetch(halos + edge) == steps + 1;
    MPI_Finalize();
    puts(is_right ? "right" : "wrong");
    return !is_right;
}
