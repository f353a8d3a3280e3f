/* The double's runtime: calls that wait or poll, and what CUPTI records of memory. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/cupti/double/double.h"

static CUpti_ActivityAPI runtime_call(const char *name)
{
    return (CUpti_ActivityAPI){.kind = CUPTI_ACTIVITY_KIND_RUNTIME,
                               .cbid = double_call_id(CUPTI_CB_DOMAIN_RUNTIME_API, name),
                               .start = double_now(),
                               .threadId = syscall(SYS_gettid),
                               .correlationId = double_next_correlation()};
}

/* The call is about the default stream, or an event whose handle is null. */
static CUpti_CallbackData entry_of(const CUpti_ActivityAPI *call)
{
    static void *const handles[1];
    return double_entry(handles, &call->returnValue, call->correlationId);
}

void double_synchronize(const char *file)
{
    CUpti_ActivityAPI call = runtime_call("cudaStreamSynchronize_v3020");
    CUpti_CallbackId inner = double_call_id(CUPTI_CB_DOMAIN_DRIVER_API, "cuStreamSynchronize");
    CUpti_CallbackData data = entry_of(&call);
    double_notify(CUPTI_CB_DOMAIN_RUNTIME_API, call.cbid, &data);
    double_notify(CUPTI_CB_DOMAIN_DRIVER_API, inner, &data);
    while (file && access(file, F_OK) != 0)
        usleep(10000);
    double_finish_kernels();
    data.callbackSite = CUPTI_API_EXIT;
    double_notify(CUPTI_CB_DOMAIN_DRIVER_API, inner, &data);
    double_notify(CUPTI_CB_DOMAIN_RUNTIME_API, call.cbid, &data);
    call.end = double_now();
    double_record_call(&call);
}

/* Whether it gets a record is settled at its entry. */
static void query(const CUpti_ActivityAPI *call)
{
    CUpti_CallbackId inner = call->cbid == CUPTI_RUNTIME_TRACE_CBID_cudaEventQuery_v3020
                                 ? CUPTI_DRIVER_TRACE_CBID_cuEventQuery
                                 : CUPTI_DRIVER_TRACE_CBID_cuStreamQuery;
    bool is_muted = double_is_muted(call);
    CUpti_CallbackData data = entry_of(call);
    double_notify(CUPTI_CB_DOMAIN_RUNTIME_API, call->cbid, &data);
    double_notify(CUPTI_CB_DOMAIN_DRIVER_API, inner, &data);
    data.callbackSite = CUPTI_API_EXIT;
    double_notify(CUPTI_CB_DOMAIN_DRIVER_API, inner, &data);
    double_notify(CUPTI_CB_DOMAIN_RUNTIME_API, call->cbid, &data);
    if (!is_muted)
        double_record(call);
}

/* Within a burst the times are made up, a tick apart, so that a busy machine cannot split it. */
void double_poll(const char *name, int failures, int gap_us, int burst)
{
    CUpti_ActivityAPI call = runtime_call(name);
    call.end = call.start;
    call.returnValue = CUDA_ERROR_NOT_READY;
    for (int i = 0; i < failures; i++) {
        bool pauses = gap_us && i % (burst ? burst : 1) == 0;
        if (pauses)
            usleep(gap_us);
        call.start = pauses ? double_now() : call.end + 1;
        call.end = call.start + 1;
        query(&call);
        call.correlationId = double_next_correlation();
    }
}

void double_poll_with_success(const char *name)
{
    double_finish_kernels();
    CUpti_ActivityAPI call = runtime_call(name);
    call.end = double_now();
    query(&call);
}

void double_allocate(uint64_t address, int64_t bytes, CUpti_ActivityMemoryKind kind)
{
    double_record(&(CUpti_ActivityMemory3){
        CUPTI_ACTIVITY_KIND_MEMORY2,
        bytes > 0 ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                  : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
        kind, double_next_correlation(), address, llabs(bytes), double_now()});
}

static unsigned counters; /* a bit for each that is on */

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *config,
                                           uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        counters |= !!config[i].enable << config[i].kind;
    return double_result(__func__);
}

void double_migrate(CUpti_ActivityUnifiedMemoryCounterKind counter, int bytes, int from, int to)
{
    uint64_t start = double_now();
    if (counters >> counter & 1)
        double_record(&(CUpti_ActivityUnifiedMemoryCounter2){
            CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, counter, bytes, start, double_now(),
            .srcId = from, .dstId = to});
}

void double_copy_to_peer(int bytes)
{
    CUpti_ActivityAPI call = runtime_call("cudaMemcpyPeerAsync_v4000");
    uint64_t start = call.end = double_now();
    double_record_call(&call);
    double_record(&(CUpti_ActivityMemcpyPtoP4){.kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
                                               .bytes = bytes,
                                               .start = start,
                                               .end = double_now(),
                                               .contextId = 1,
                                               .streamId = DEFAULT_STREAM,
                                               .dstDeviceId = 1,
                                               .correlationId = call.correlationId});
}

void double_give_up(void)
{
    double_notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,
                  &(CUpti_StateData){.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "no room"}});
}
