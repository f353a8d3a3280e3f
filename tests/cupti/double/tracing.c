/* The double's callbacks and activity records. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/cupti/double/double.h"

enum { MOST_HELD = 4096, MOST_UNFINISHED = 16 };

#define INCOMPLETE 0x80000000U /* in the kind of an unfinished kernel's record */

struct double_counts double_counts;

static CUpti_CallbackFunc subscriber;
static bool callbacks[CUPTI_CB_DOMAIN_SIZE][2048], kinds[256];
static bool recorded_calls[2][2048]; /* by whether the driver has the call, and its id */
static CUpti_TimestampCallbackFunc read_clock;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;

static pthread_mutex_t buffer_lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t *buffer;
static size_t buffer_size, used, dropped;

/* Buffers go back in order, so an unfinished kernel holds back its own and all later ones. */
static struct {
    uint8_t *buffer;
    size_t size, used;
} held[MOST_HELD];
static struct {
    CUpti_ActivityKernel9 *record;
    uint64_t start;
} unfinished[MOST_UNFINISHED];
static int held_count, unfinished_count;

__attribute__((destructor)) static void report(void)
{
    if (read_clock && getenv("DOUBLE_REPORT"))
        printf("double: callbacks %d sessions %d replays %d\n", double_counts.callbacks,
               double_counts.sessions, double_counts.replays);
}

CUptiResult double_result(const char *function)
{
    static int failures;
    char name[128];
    int result, times = -1;
    const char *rule = getenv("DOUBLE_FAIL");
    if (!rule || sscanf(rule, "%127[^:]:%d:%d", name, &result, &times) < 2 ||
        strcmp(name, function) != 0 || failures == times)
        return CUPTI_SUCCESS;
    failures++;
    return result;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data)
{
    CUptiResult result =
        subscriber ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : double_result(__func__);
    if (result == CUPTI_SUCCESS)
        subscriber = callback;
    return result;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    callbacks[domain][id] = enable;
    const char *name = NULL;
    cuptiGetCallbackName(domain, id, &name);
    double_counts.callbacks += name && strstr(name, "Launch");
    return CUPTI_SUCCESS;
}

void double_notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    if (subscriber && callbacks[domain][id])
        subscriber(NULL, domain, id, data);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    read_clock = clock;
    return CUPTI_SUCCESS;
}

uint64_t double_now(void)
{
    return read_clock ? read_clock() : 1;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc requested,
                                           CUpti_BuffersCallbackCompleteFunc completed)
{
    request = requested;
    complete = completed;
    return CUPTI_SUCCESS;
}

/* What the other client does with a buffer. Its pages go, as free() would let them. */
static void CUPTIAPI free_stolen(CUcontext context, uint32_t stream, uint8_t *stolen, size_t size,
                                 size_t valid)
{
    size_t page = getpagesize(), skipped = -(uintptr_t)stolen % page;
    mprotect(stolen + skipped, (size - skipped) / page * page, PROT_NONE);
}

void double_steal_buffers(void)
{
    pthread_mutex_lock(&buffer_lock);
    size_t most;
    if (!buffer)
        request(&buffer, &buffer_size, &most);
    complete = free_stolen;
    pthread_mutex_unlock(&buffer_lock);
}

static bool is_of_calls(CUpti_ActivityKind kind)
{
    return kind == CUPTI_ACTIVITY_KIND_DRIVER || kind == CUPTI_ACTIVITY_KIND_RUNTIME;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    CUptiResult result = double_result(__func__);
    kinds[kind] = result == CUPTI_SUCCESS;
    if (is_of_calls(kind))
        memset(recorded_calls[kind == CUPTI_ACTIVITY_KIND_DRIVER], kinds[kind],
               sizeof *recorded_calls);
    return result;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    kinds[kind] = false;
    return CUPTI_SUCCESS;
}

static void hold_or_deliver(void)
{
    if (buffer && unfinished_count)
        held[held_count++] = (__typeof__(*held)){buffer, buffer_size, used};
    else if (buffer && complete)
        complete(NULL, 0, buffer, buffer_size, used);
    buffer = NULL;
    used = 0;
}

static void release_held(void)
{
    for (int i = 0; i < unfinished_count; i++)
        unfinished[i].record->kind &= ~INCOMPLETE;
    for (int i = 0; i < held_count && complete; i++)
        complete(NULL, 0, held[i].buffer, held[i].size, held[i].used);
    held_count = unfinished_count = 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&buffer_lock);
    if (flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        release_held();
    if (!unfinished_count)
        hold_or_deliver();
    pthread_mutex_unlock(&buffer_lock);
    return CUPTI_SUCCESS;
}

void double_finish_kernels(void)
{
    pthread_mutex_lock(&buffer_lock);
    for (int i = 0; i < unfinished_count; i++) {
        unfinished[i].record->start = unfinished[i].start;
        unfinished[i].record->end = double_now();
    }
    release_held();
    pthread_mutex_unlock(&buffer_lock);
}

int double_hoard_buffers(void)
{
    size_t most;
    pthread_mutex_lock(&buffer_lock);
    hold_or_deliver();
    do
        request(&held[held_count].buffer, &held[held_count].size, &most);
    while (held[held_count].buffer && ++held_count < MOST_HELD);
    pthread_mutex_unlock(&buffer_lock);
    return held_count;
}

static size_t size_of(const CUpti_Activity *record)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_DRIVER:
    case CUPTI_ACTIVITY_KIND_RUNTIME:
        return sizeof(CUpti_ActivityAPI);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return sizeof(CUpti_ActivityMemory3);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return sizeof(CUpti_ActivityUnifiedMemoryCounter2);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    default:
        return sizeof(CUpti_ActivityKernel9);
    }
}

/* Under the lock. Returns where the record went, or NULL. */
static void *append(const CUpti_Activity *record)
{
    size_t most, size = size_of(record);
    if (!kinds[record->kind] && !is_of_calls(record->kind))
        return NULL;
    if (used + size > buffer_size)
        hold_or_deliver();
    if (!buffer)
        request(&buffer, &buffer_size, &most);
    if (!buffer) {
        dropped++;
        return NULL;
    }
    used += size;
    return memcpy(buffer + used - size, record, size);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + size_of(*record) : records;
    *record = (CUpti_Activity *)next;
    return next < records + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

void double_record(const void *record)
{
    pthread_mutex_lock(&buffer_lock);
    append(record);
    pthread_mutex_unlock(&buffer_lock);
}

/* Under the range profiler a short kernel of CUPTI's own follows the program's. */
void double_record_kernel(CUpti_ActivityKernel9 kernel, bool is_unfinished)
{
    bool is_serial = kinds[CUPTI_ACTIVITY_KIND_KERNEL];
    kernel.kind = is_serial ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    pthread_mutex_lock(&buffer_lock);
    CUpti_ActivityKernel9 *record = append((const void *)&kernel);
    if (record && is_unfinished && unfinished_count < MOST_UNFINISHED) {
        unfinished[unfinished_count++] = (__typeof__(*unfinished)){record, double_now()};
        record->kind |= INCOMPLETE;
    }
    kernel.start = kernel.end;
    kernel.name = "WaitNs";
    if (is_serial)
        append((const void *)&kernel);
    pthread_mutex_unlock(&buffer_lock);
}

void double_drop_records(size_t count)
{
    dropped += count;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable)
{
    CUptiResult result = double_result(__func__);
    if (result == CUPTI_SUCCESS)
        recorded_calls[false][id] = enable;
    return result;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable)
{
    recorded_calls[true][id] = enable;
    return CUPTI_SUCCESS;
}

bool double_is_muted(const CUpti_ActivityAPI *call)
{
    return !recorded_calls[call->kind == CUPTI_ACTIVITY_KIND_DRIVER][call->cbid];
}

void double_record_call(const CUpti_ActivityAPI *call)
{
    if (!double_is_muted(call))
        double_record(call);
}

/* The real ones would look for a real driver. */
#define ACCEPTS(function, ...)        \
    CUptiResult function(__VA_ARGS__) \
    {                                 \
        return CUPTI_SUCCESS;         \
    }

ACCEPTS(cuptiSetThreadIdType, CUpti_ActivityThreadIdType type)
ACCEPTS(cuptiActivitySetAttribute, CUpti_ActivityAttribute which, size_t *size, void *value)
