/* Linked ahead of MPI, this makes it look CUDA-aware, after UCX: once a message's header has come,
 * the progress engine starts a copy, records an event behind it, and polls that. Each call of
 * aware_mpi_expect() stands for one message. It runs on the double. */
#include "tests/cupti/aware_mpi.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/cupti/double/double.h"

static struct transfer transfer = {.stream = MPI_STREAM, .event = 0x99};
static atomic_bool is_expected, has_thread;
static int looks;

static CUpti_ActivityAPI driver_call(const char *name, CUresult result)
{
    return (CUpti_ActivityAPI){.kind = CUPTI_ACTIVITY_KIND_DRIVER,
                               .cbid = double_call_id(CUPTI_CB_DOMAIN_DRIVER_API, name),
                               .start = double_now(),
                               .threadId = syscall(SYS_gettid),
                               .correlationId = double_next_correlation(),
                               .returnValue = result};
}

void transfer_start(struct transfer *it)
{
    CUpti_ActivityAPI call = driver_call("cuMemcpyAsync", CUDA_SUCCESS);
    it->start = call.end = double_now();
    it->correlation = call.correlationId;
    it->due_s = PMPI_Wtime() + 0.002;
    double_record_call(&call);
    double_call("cuEventRecord", it->event, it->stream, CUDA_SUCCESS);
}

bool transfer_poll(struct transfer *it)
{
    bool is_over = PMPI_Wtime() >= it->due_s;
    union {
        CUpti_ActivityMemcpy5 copy;
        CUpti_ActivityKernel9 largest;
    } record = {.copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                         .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                         .srcKind = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
                         .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                         .bytes = 1 << 26,
                         .start = it->start,
                         .end = double_now(),
                         .contextId = 1,
                         .streamId = it->stream,
                         .correlationId = it->correlation}};
    if (is_over) {
        double_record(&record);
        it->start = 0;
    }
    double_call("cuEventQuery", it->event, 0, is_over ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY);
    return is_over;
}

static void progress(void)
{
    if (!is_expected || ++looks < 3)
        return;
    if (!transfer.start)
        transfer_start(&transfer);
    else if (transfer_poll(&transfer))
        is_expected = false;
}

static void *progress_for_ever(void *context)
{
    cuCtxSetCurrent(context);
    for (;; usleep(50))
        progress();
    return NULL;
}

void aware_mpi_start(bool makes_stream, bool starts_thread)
{
    pthread_t thread;
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, 0);
    if (makes_stream)
        double_create_stream(MPI_STREAM);
    has_thread = starts_thread && !pthread_create(&thread, NULL, progress_for_ever, context);
}

void aware_mpi_expect(void)
{
    looks = 0;
    is_expected = true;
}

bool aware_mpi_is_busy(void)
{
    return is_expected;
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    if (!has_thread)
        progress();
    return PMPI_Iprobe(source, tag, comm, flag, status);
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    if (!has_thread)
        progress();
    *flag = !is_expected;
    return *flag ? PMPI_Wait(request, status) : MPI_SUCCESS;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    for (; is_expected; usleep(20))
        if (!has_thread)
            progress();
    return PMPI_Wait(request, status);
}
