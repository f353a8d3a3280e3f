// The shape of data-parallel training, on two ranks. A step's allreduce runs on a stream of its
// own, the update waits for it there, and the host waits for the update. Rank 1 first spins for
// 40 ms. The 25 steps are the range "train".
#include <mpi.h>
#include <nccl.h>
#include <nvtx3/nvToolsExt.h>

#include <string>

#include "check.cuh"

constexpr int cells = 1 << 16, steps = 25;

__global__ void update(float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = y[i] / 2 + 1;
}

static void step(float *y, ncclComm_t comm, cudaStream_t stream, cudaEvent_t reduced)
{
    CHECK(ncclAllReduce(y, y, cells, ncclFloat, ncclSum, comm, stream));
    CHECK(cudaEventRecord(reduced, stream));
    CHECK(cudaStreamWaitEvent(nullptr, reduced));
    update<<<cells / 256, 256>>>(y);
    CHECK(cudaStreamSynchronize(nullptr));
}

int main(int argc, char **argv)
{
    int rank;
    ncclUniqueId id;
    ncclComm_t comm;
    cudaStream_t stream;
    cudaEvent_t reduced;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    // NCCL lets two ranks share a GPU only if it takes them to be on different hosts.
    setenv("NCCL_HOSTID", ("host" + std::to_string(rank)).c_str(), 1);
    float *y = zeroed_on_device<float>(cells);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&reduced, cudaEventDisableTiming));
    if (rank == 0)
        CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(ncclCommInitRank(&comm, 2, id, rank));
    step(y, comm, stream, reduced); // makes the connections
    MPI_Barrier(MPI_COMM_WORLD);

    nvtxRangePushA("train");
    for (int i = 0; i < steps; i++) {
        for (double until_s = MPI_Wtime() + 0.04; rank == 1 && MPI_Wtime() < until_s;)
            continue;
        step(y, comm, stream, reduced);
    }
    nvtxRangePop();

    bool is_right = fetch(y + cells - 1) == steps + 1;
    CHECK(ncclCommDestroy(comm));
    MPI_Finalize();
    puts(is_right ? "right" : "wrong");
    return !is_right;
}
