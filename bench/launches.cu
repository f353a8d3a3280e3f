// launches empty COUNT   writes its process id to the pipe "times". Then, for each byte from the
//                        pipe "turns", it launches an empty kernel COUNT times, and writes the wall
//                        time of one launch, in ns. After a "c" it checks each launch for an error.
// launches axpy COUNT    launches a kernel that streams through 768 MiB
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <cstring>

#include "../tests/gpu/check.cuh"

__global__ void empty()
{
}

__global__ void axpy(float *y, const float *x)
{
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    y[i] += 2 * x[i];
}

static void launch(int count, bool checks)
{
    for (int i = 0; i < count; i++) {
        empty<<<1, 1>>>();
        if (checks)
            CHECK(cudaGetLastError());
    }
}

static double time_launches(int count, bool checks)
{
    launch(count / 10, checks); // another process has had the caches and the GPU
    auto start = std::chrono::steady_clock::now();
    launch(count, checks);
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    return time.count() / count;
}

// The CPUs of a virtual machine differ in speed, so all the runs that are compared use the same.
static void bind_thread_to_last_cpu()
{
    cpu_set_t cpus;
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus));
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
        CPU_CLR(cpu, &cpus);
    CHECK(sched_setaffinity(0, sizeof cpus, &cpus));
}

static void serve_turns(int count)
{
    FILE *turns = fopen("turns", "r"), *times = fopen("times", "w");
    CHECK(!turns || !times);
    time_launches(100 * count, false); // a tool starts its threads, and its memory settles
    bind_thread_to_last_cpu();
    fprintf(times, "%d\n", getpid());
    fflush(times);
    for (int turn; (turn = fgetc(turns)) != EOF;) {
        fprintf(times, "%.1f\n", time_launches(count, turn == 'c'));
        fflush(times);
    }
}

static void stream(int count)
{
    const int cells = 1 << 26, threads = 256;
    float *x = zeroed_on_device<float>(cells), *y = zeroed_on_device<float>(cells);
    for (int i = 0; i < count; i++)
        axpy<<<cells / threads, threads>>>(y, x);
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    int count = argc == 3 ? atoi(argv[2]) : 0;
    if (count <= 0) {
        fputs("usage: launches empty|axpy COUNT\n", stderr);
        return 2;
    }
    if (strcmp(argv[1], "axpy") == 0)
        stream(count);
    else
        serve_turns(count);
    return cudaGetLastError() != cudaSuccess;
}
