/* What tracing costs in CUPTI alone: it asks for the records of kernels, and reads none. FLOOR may
 * name more (calls, waits), and "large" for buffers of 8 MiB. For CUDA_INJECTION64_PATH. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "arch/arch.h"
#include "counters/api.h"
#include "cupti/buffers.h"

static size_t buffer_bytes;
static _Atomic(uint8_t *) spare;

static uint64_t CUPTIAPI read_clock(void)
{
    return (uint64_t)arch_counter();
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = atomic_exchange(&spare, NULL);
    if (!*buffer)
        *buffer = calloc(1, buffer_bytes);
    *size = *buffer ? buffer_bytes : 0;
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)context, (void)stream, (void)size;
    free(atomic_exchange(&spare, memset(buffer, 0, used)));
}

static void expect(CUptiResult result)
{
    if (result != CUPTI_SUCCESS)
        abort();
}

static bool is_asked(const char *word)
{
    const char *words = getenv("FLOOR");
    return words && strstr(words, word);
}

/* The least that names a launch as the program wrote it. */
static void ask_for_calls(void)
{
    expect(cuptiActivityEnableRuntimeApi
               ? cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1)
               : cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    buffer_bytes = is_asked("large") ? 8 << 20 : BUFFER_BYTES;
    expect(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &(size_t){1},
                                     &(uint8_t){1}));
    expect(cuptiActivityRegisterTimestampCallback(read_clock));
    expect(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer));
    expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    if (is_asked("calls"))
        ask_for_calls();
    if (is_asked("waits")) {
        expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION));
        expect(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CUDA_EVENT));
    }
    return 1;
}
