// Programs whose traces are known exactly. It is linked to the static runtime and to the shared
// one.
//
//   tracing NAME
#include <cuda.h>
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "check.cuh"

constexpr int rounds = 50;
constexpr size_t mib = 1 << 20;

extern "C" __global__ void tick()
{
}

extern "C" __global__ void await_flag(const volatile int *flag)
{
    while (!*flag) {
    }
}

extern "C" __global__ void bump(char *bytes)
{
    bytes[size_t{blockIdx.x} * blockDim.x + threadIdx.x]++;
}

static volatile int *new_flag()
{
    int *flag;
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    return flag;
}

static void print_peak_kib()
{
    rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage));
    printf("%ld\n", usage.ru_maxrss);
}

// Neither these calls are recorded, nor those that they make of the driver.
static void look_things_up(const void *pointer)
{
    int device, value;
    cudaPointerAttributes attributes;
    cudaStreamCaptureStatus capture;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    CHECK(cudaGetLastError());
    CHECK(cudaGetDeviceCount(&value));
    CHECK(cudaGetDevice(&device));
    CHECK(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, device));
    CHECK(cudaPointerGetAttributes(&attributes, pointer));
    CHECK(cudaStreamIsCapturing(nullptr, &capture));
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
}

static void by_runtime()
{
    char on_host[256] = {}, *on_device;
    CHECK(cudaMalloc(&on_device, sizeof on_host));
    for (int i = 0; i < rounds; i++) {
        CHECK(cudaMemcpy(on_device, on_host, sizeof on_host, cudaMemcpyHostToDevice));
        tick<<<1, 1>>>();
        look_things_up(on_device);
        CHECK(cudaMemcpy(on_host, on_device, sizeof on_host, cudaMemcpyDeviceToHost));
    }
    CHECK(cudaDeviceSynchronize());
}

#define DRIVER(name, ...) \
    CHECK(reinterpret_cast<decltype(&name)>(dlsym(driver, #name))(__VA_ARGS__))

// The same, without a call of the runtime's.
static void by_driver()
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    char on_host[256] = {};
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr on_device;
    DRIVER(cuInit, 0);
    DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
    DRIVER(cuCtxSetCurrent, context);
    DRIVER(cuModuleLoadData, &module,
           ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry tick() { ret; }\n");
    DRIVER(cuModuleGetFunction, &function, module, "tick");
    DRIVER(cuMemAlloc_v2, &on_device, sizeof on_host);
    for (int i = 0; i < rounds; i++) {
        DRIVER(cuMemcpyHtoD_v2, on_device, on_host, sizeof on_host);
        DRIVER(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
        DRIVER(cuMemcpyDtoH_v2, on_host, on_device, sizeof on_host);
    }
    DRIVER(cuCtxSynchronize);
}

// Prints how many queries it made.
template <typename Query> static void poll(Query query, cudaEvent_t event)
{
    volatile int *flag = new_flag();
    long calls = 1;
    await_flag<<<1, 1>>>(flag);
    CHECK(cudaEventRecord(event));
    for (; query() == cudaErrorNotReady; calls++)
        if (calls == 10000000)
            *flag = 1;
    printf("%ld\n", calls);
}

static void polls()
{
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    print_peak_kib();
    poll([=] { return cudaEventQuery(event); }, event);
    poll([] { return cudaStreamQuery(nullptr); }, event);
    print_peak_kib();
}

// The kernel ends only when the polling thread says so, and meanwhile other threads are in CUDA.
// Prints how many queries it made.
static void polls_in_company()
{
    volatile int *flag = new_flag();
    int *on_device = zeroed_on_device<int>(1), on_host;
    cudaStream_t apart;
    cudaEvent_t event;
    CHECK(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    tick<<<1, 1, 0, apart>>>(); // loading it later would wait for the GPU
    await_flag<<<1, 1>>>(flag);
    CHECK(cudaEventRecord(event));
    std::thread others[] = {
        std::thread([&] { CHECK(cudaMemcpy(&on_host, on_device, 4, cudaMemcpyDeviceToHost)); }),
        std::thread([] { CHECK(cudaStreamSynchronize(nullptr)); }), std::thread([=] {
            for (int i = 1; i < rounds; i++, usleep(40000))
                tick<<<1, 1, 0, apart>>>();
        })};
    long calls = 1;
    for (time_t start = time(nullptr); cudaEventQuery(event) == cudaErrorNotReady; calls++)
        *flag = time(nullptr) - start > 2;
    for (auto &thread : others)
        thread.join();
    CHECK(cudaDeviceSynchronize());
    printf("%ld\n", calls);
}

// Leaves a kernel that ends once the file "go" exists.
static void hold_gpu()
{
    volatile int *flag = new_flag();
    for (int i = 0; i < rounds; i++)
        tick<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    await_flag<<<1, 1>>>(flag);
    std::thread([=] {
        while (access("go", F_OK) != 0)
            usleep(10000);
        *flag = 1;
    }).detach();
}

static void hang_in_synchronize()
{
    hold_gpu();
    CHECK(cudaStreamSynchronize(nullptr));
}

static void hang_in_copy()
{
    int *on_device = zeroed_on_device<int>(1), on_host;
    hold_gpu();
    CHECK(cudaMemcpy(&on_host, on_device, sizeof on_host, cudaMemcpyDeviceToHost));
}

static void hang_in_polls()
{
    hold_gpu();
    while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
    }
}

// The last kernel outlasts main by a second, so that CUPTI has no times for it.
static void abandon()
{
    volatile int *flag = new_flag();
    for (int i = 0; i < rounds; i++)
        tick<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    await_flag<<<1, 1>>>(flag);
    std::thread([=] {
        sleep(1);
        *flag = 1;
    }).detach();
}

static void allocations()
{
    void *first, *second, *kept;
    CHECK(cudaMalloc(&first, 64 * mib));
    CHECK(cudaMallocAsync(&second, 32 * mib, nullptr));
    CHECK(cudaFree(first));
    CHECK(cudaFreeAsync(second, nullptr));
    CHECK(cudaMalloc(&kept, 8 * mib));
    CHECK(cudaMallocHost(&kept, 2 * mib));
    CHECK(cudaDeviceSynchronize());
}

static void migrations()
{
    char *bytes;
    CHECK(cudaMallocManaged(&bytes, 16 * mib));
    for (size_t i = 0; i < 16 * mib; i++)
        bytes[i] = 1;
    bump<<<16 * mib / 256, 256>>>(bytes);
    CHECK(cudaDeviceSynchronize());
    for (size_t i = 0; i < 16 * mib; i++)
        CHECK(bytes[i] != 2);
}

// 30 million kernels. Prints the peak of the process's memory, in KiB, after each tenth of them.
static void long_graph()
{
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t runnable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 1000; i++)
        tick<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiateWithFlags(&runnable, captured, 0));
    for (int launch = 1; launch <= 30000; launch++) {
        CHECK(cudaGraphLaunch(runnable, stream));
        if (launch % 10 == 0)
            CHECK(cudaStreamSynchronize(stream));
        if (launch % 3000 == 0)
            print_peak_kib();
    }
}

int main(int argc, char **argv)
{
    const struct {
        std::string name;
        void (*run)();
    } programs[] = {{"by_runtime", by_runtime},
                    {"by_driver", by_driver},
                    {"polls", polls},
                    {"polls_in_company", polls_in_company},
                    {"hang_in_synchronize", hang_in_synchronize},
                    {"hang_in_copy", hang_in_copy},
                    {"hang_in_polls", hang_in_polls},
                    {"abandon", abandon},
                    {"allocations", allocations},
                    {"migrations", migrations},
                    {"long_graph", long_graph}};
    for (const auto &program : programs)
        if (argc == 2 && program.name == argv[1]) {
            program.run();
            return 0;
        }
    return 2;
}
