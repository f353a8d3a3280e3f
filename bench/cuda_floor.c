/* What tracing costs in CUPTI alone: it asks for the records of kernels, and of what
 * FLOOR_RECORDS names (calls, waits), and reads none. For CUDA_INJECTION64_PATH. */
#include <stdlib.h>
#include <string.h>

#include "cupti/api.h"
#include "cupti/buffers.h"
#include "record/arch.h"

static uint64_t CUPTIAPI read_clock(void)
{
    return (uint64_t)arch_counter();
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = buffers_lend();
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)context, (void)stream, (void)size;
    buffers_take_back(buffer, used);
}

static void expect(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        abort();
}

static void ask_for_calls(void)
{
    expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
#if CUDA_VERSION >= 13000 /* its runtime calls this before each launch */
    expect(cuptiActivityEnableDriverApi(CUPTI_DRIVER_TRACE_CBID_cuKernelGetName, 0));
#endif
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    const char *more = getenv("FLOOR_RECORDS");
    expect(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &(size_t){1},
                                     &(uint8_t){1}));
    expect(cuptiActivityRegisterTimestampCallback(read_clock));
    expect(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer));
    expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    if (more && strstr(more, "calls"))
        ask_for_calls();
    if (more && strstr(more, "waits")) {
        expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION));
        expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CUDA_EVENT));
    }
    return 1;
}
