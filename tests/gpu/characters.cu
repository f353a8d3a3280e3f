// Kernels that are each slow for one known reason.
//
//   characters LAUNCHES     warms each kernel up, then launches it so often in the range "measured"
#include <cublas_v2.h>
#include <nvtx3/nvToolsExt.h>

#include "check.cuh"

constexpr size_t cells = 1 << 27;

__device__ size_t thread_number()
{
    return size_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

template <typename Real> __device__ Real grind(Real seed, int rounds)
{
    Real a = seed, b = seed + 1, c = seed + 2, d = seed + 3;
#pragma unroll 16
    for (int i = 0; i < rounds; i++) {
        a = a * a + seed;
        b = b * b + seed;
        c = c * c + seed;
        d = d * d + seed;
    }
    return a + b + c + d;
}

__global__ void streaming(float4 *y, const float4 *x)
{
    float4 a = x[thread_number()], b = y[thread_number()];
    y[thread_number()] = {b.x + 2 * a.x, b.y + 2 * a.y, b.z + 2 * a.z, b.w + 2 * a.w};
}

__global__ void compute_bound(double *y, const double *x)
{
    y[thread_number()] = grind(x[thread_number()], 256);
}

// It runs long, because writing back what the launch before left in L2 takes up to 5 us.
__global__ void strided(float *y, const float *x)
{
    y[thread_number()] = x[thread_number() * 8];
}

__global__ void tiny_grid(float *y, const float *x)
{
    y[thread_number()] = grind(x[thread_number()], 8192);
}

__global__ void odd_block(float *y, const float *x)
{
    y[thread_number()] = grind(x[thread_number()], 512);
}

__global__ void divergent(float *y, const float *x)
{
    y[thread_number()] = grind(x[thread_number()], threadIdx.x % 8 ? 16 : 1024);
}

// Launched with so much shared memory that few warps are left to hide the loads.
__global__ void shared_hog(float *y, const float *x)
{
    y[thread_number()] = x[thread_number()];
}

__global__ void bank_conflicts(float *y)
{
    __shared__ volatile float tile[32][32];
    float sum = 0;
    tile[threadIdx.x % 32][threadIdx.x / 32] = 1;
    __syncthreads();
    for (int i = 0; i < 64; i++)
        sum += tile[threadIdx.x % 32][i % 8];
    y[thread_number()] = sum;
}

// Launched with one block more than the GPU holds at once.
__global__ void tail_wave(double *y, const double *x)
{
    y[thread_number()] = grind(x[thread_number()], 2048);
}

template <typename Launch> static void repeat(int launches, Launch launch)
{
    launch();
    nvtxRangePushA("measured");
    for (int i = 0; i < launches; i++)
        launch();
    nvtxRangePop();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaGetLastError());
}

static int blocks_that_fit(int threads)
{
    int sms, per_sm;
    CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, tail_wave, threads, 0));
    return sms * per_sm;
}

static void multiply(int launches, double *y, const double *x)
{
    const int n = 4096;
    const double one = 1, zero = 0;
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    repeat(launches, [&] {
        CHECK(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, x, n, x + n * n, n, &zero,
                          y, n));
    });
    CHECK(cublasDestroy(blas));
}

int main(int argc, char **argv)
{
    int launches = argc > 1 ? atoi(argv[1]) : 1, full = blocks_that_fit(1024);
    float *x = zeroed_on_device<float>(4 * cells), *y = zeroed_on_device<float>(cells);
    double *wide_x = reinterpret_cast<double *>(x), *wide_y = reinterpret_cast<double *>(y);

    repeat(launches, [&] { streaming<<<cells / 4 / 256, 256>>>((float4 *)y, (float4 *)x); });
    repeat(launches, [&] { compute_bound<<<1 << 15, 256>>>(wide_y, wide_x); });
    repeat(launches, [&] { strided<<<4 * cells / 8 / 256, 256>>>(y, x); });
    repeat(launches, [&] { tiny_grid<<<4, 128>>>(y, x); });
    repeat(launches, [&] { odd_block<<<1 << 16, 72>>>(y, x); });
    repeat(launches, [&] { divergent<<<1 << 14, 256>>>(y, x); });
    repeat(launches, [&] { shared_hog<<<1 << 18, 128, 48 << 10>>>(y, x); });
    repeat(launches, [&] { bank_conflicts<<<1 << 12, 256>>>(y); });
    repeat(launches, [&] { tail_wave<<<full + 1, 1024>>>(wide_y, wide_x); });
    multiply(launches, wide_y, wide_x);
}
