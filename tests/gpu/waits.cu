// Waits for the GPU in each way that there is. A kernel is known by its number of blocks: the Nth
// wait is for the kernel with N. It is built with either meaning of the null stream.
#include <cuda.h>
#include <dlfcn.h>

#include <initializer_list>

#include "check.cuh"

constexpr int decoy_blocks = 99;

__global__ void nap(int ms)
{
    for (int i = 0; i < 10 * ms; i++)
        __nanosleep(100000);
}

static cudaStream_t a, b, aside;
static cudaEvent_t event;

static void launch_next(cudaStream_t stream)
{
    static int blocks;
    nap<<<++blocks, 1, 0, stream>>>(5);
}

// It is the last to begin and to end, so that a wait for just anything would name it.
static void launch_decoy(cudaStream_t stream = aside)
{
    nap<<<decoy_blocks, 1, 0, stream>>>(20);
}

static void wait_for_stream(cudaStream_t stream)
{
    launch_next(stream);
    launch_decoy();
    CHECK(cudaStreamSynchronize(stream));
}

static void wait_for_events()
{
    launch_next(a);
    CHECK(cudaEventRecord(event, a));
    launch_decoy(a);
    CHECK(cudaEventSynchronize(event));

    launch_next(a);
    CHECK(cudaEventRecordWithFlags(event, a, cudaEventRecordDefault));
    CHECK(cudaStreamWaitEvent(b, event));
    launch_decoy();
    CHECK(cudaStreamSynchronize(b));

    launch_next(nullptr);
    CHECK(cudaEventRecord(event, nullptr));
    launch_decoy();
    CHECK(cudaEventSynchronize(event));
}

static void poll()
{
    launch_next(a);
    CHECK(cudaEventRecord(event, a));
    launch_decoy(a);
    while (cudaEventQuery(event) == cudaErrorNotReady) {
    }
    launch_next(a);
    launch_decoy();
    while (cudaStreamQuery(a) == cudaErrorNotReady) {
    }
}

// The streams of a capture are tied by events that stand for no work.
static void wait_for_graph()
{
    cudaGraph_t captured;
    cudaGraphExec_t runnable;
    launch_next(b);
    launch_decoy(a);
    CHECK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(event, a));
    CHECK(cudaStreamWaitEvent(b, event));
    launch_next(b);
    CHECK(cudaEventRecord(event, b));
    CHECK(cudaStreamWaitEvent(a, event));
    CHECK(cudaStreamEndCapture(a, &captured));
    CHECK(cudaStreamSynchronize(b));
    CHECK(cudaGraphInstantiateWithFlags(&runnable, captured, 0));
    CHECK(cudaGraphLaunch(runnable, a));
    launch_decoy();
    CHECK(cudaStreamSynchronize(a));
}

template <typename... Arguments> static void call_driver(const char *name, Arguments... arguments)
{
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    CHECK(reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...));
}

static void wait_in_two_contexts()
{
    CUcontext context;
    cudaStream_t foreign;
    call_driver("cuCtxCreate_v2", &context, 0, 0);
    CHECK(cudaStreamCreate(&foreign));
    launch_next(foreign);
    call_driver("cuCtxPopCurrent_v2", &context);
    launch_decoy();
    call_driver("cuStreamSynchronize", foreign);

    launch_next(aside);
    call_driver("cuCtxPushCurrent_v2", context);
    for (int i = 0; i < 5; i++)
        launch_decoy(foreign);
    call_driver("cuCtxPopCurrent_v2", &context);
    CHECK(cudaDeviceSynchronize());
    call_driver("cuCtxDestroy_v2", context);
}

int main()
{
    for (cudaStream_t *stream : {&a, &b, &aside})
        CHECK(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    for (cudaStream_t stream : {a, cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread})
        wait_for_stream(stream);
    wait_for_graph();
    wait_for_events();
    poll();

    CHECK(cudaStreamDestroy(a)); // the next stream may get its handle
    CHECK(cudaStreamCreate(&a));
    wait_for_stream(a);
    wait_in_two_contexts();

    CHECK(cudaDeviceReset());
    CHECK(cudaStreamCreateWithFlags(&aside, cudaStreamNonBlocking));
    wait_for_stream(nullptr);
}
