/* NVTX's injection interface. Every library of the program that uses NVTX has its own table of
 * functions, and hands it to InitializeInjectionNvtx2 at its first call. This does not go through
 * CUPTI, so it works without a GPU, and beside PyTorch's own copy of CUPTI. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/nccl.h"
#include "record/recorder.h"

enum { WIDE_NAME_BYTES = 1024 };

/* What a domain's handle points to. A registered string's points to a struct label. */
struct named_domain {
    struct range_domain domain;
    struct named_domain *next;
    bool is_nccl;
};

static struct range_domain default_domain = {.name.text = ""};
static struct named_domain *named_domains;
static pthread_mutex_t domains_lock = PTHREAD_MUTEX_INITIALIZER;

/* By hand, since wcstombs obeys the program's locale. */
static const char *utf8_of(const wchar_t *wide, char text[WIDE_NAME_BYTES])
{
    static const unsigned char lead_bits[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    for (; wide && *wide && length + 4 < WIDE_NAME_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide <= 0x10ffff ? (uint32_t)*wide : '?';
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text[length++] = (char)(lead_bits[more] | code >> 6 * more);
        while (more--)
            text[length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    text[length] = '\0';
    return text;
}

static struct label label_of(const char *text)
{
    return (struct label){recorder_string(text), text ? text : ""};
}

static struct label label_of_event(const nvtxEventAttributes_t *event, char text[WIDE_NAME_BYTES])
{
    int type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    if (type == NVTX_MESSAGE_TYPE_REGISTERED && event->message.registered)
        return *(const struct label *)event->message.registered;
    if (type == NVTX_MESSAGE_TYPE_UNICODE)
        return label_of(utf8_of(event->message.unicode, text));
    return label_of(type == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : NULL);
}

static const struct range_domain *nvtx_domain(nvtxDomainHandle_t handle)
{
    return handle ? (const struct range_domain *)handle : &default_domain;
}

static bool nvtx_is_nccl(nvtxDomainHandle_t handle)
{
    return handle && ((const struct named_domain *)handle)->is_nccl;
}

/* Zeroed room for `size` bytes, followed by a copy of the text. It is never freed: NVTX lets one
 * library destroy a domain that another still uses. */
static void *allocate_with_text(size_t size, const char *text)
{
    int saved_errno = errno;
    char *memory = calloc(1, size + strlen(text) + 1);
    if (memory)
        memcpy(memory + size, text, strlen(text) + 1);
    errno = saved_errno;
    return memory;
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    struct label name = label_of(text), *kept = allocate_with_text(sizeof *kept, name.text);
    if (kept)
        *kept = (struct label){name.id, (const char *)(kept + 1)};
    return (nvtxStringHandle_t)kept;
}

static nvtxDomainHandle_t create_domain(const char *text)
{
    struct label name = label_of(text);
    if (!name.id || !recorder_is_active())
        return NULL;
    pthread_mutex_lock(&domains_lock);
    struct named_domain *named = named_domains;
    while (named && named->domain.name.id != name.id)
        named = named->next;
    if (!named && (named = allocate_with_text(sizeof *named, name.text))) {
        name.text = (const char *)(named + 1);
        *named = (struct named_domain){
            {default_domain.source, name}, named_domains, strcmp(name.text, DOMAIN_NCCL_WORD) == 0};
        named_domains = named;
    }
    pthread_mutex_unlock(&domains_lock);
    return (nvtxDomainHandle_t)named;
}

static nvtxStringHandle_t register_wide_string(nvtxDomainHandle_t domain, const wchar_t *wide)
{
    char text[WIDE_NAME_BYTES];
    return register_string(domain, utf8_of(wide, text));
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *wide)
{
    char text[WIDE_NAME_BYTES];
    return create_domain(utf8_of(wide, text));
}

/* A push or a pop returns to the program what it would with no tool attached. */
static int push(const struct range_domain *domain, struct label name)
{
    ranges_push(domain, name);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    ranges_pop(nvtx_domain(domain));
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    ranges_end(id);
}

/* NVTX takes a name in four ways. `hand_back` is `return`, or nothing for a void function. */
#define FOUR_FORMS(type, verb, hand_back, action)                                               \
    static type verb##_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) \
    {                                                                                           \
        char text[WIDE_NAME_BYTES];                                                             \
        hand_back action(nvtx_domain(domain), label_of_event(event, text));                     \
    }                                                                                           \
    static type verb##_event(const nvtxEventAttributes_t *event)                                \
    {                                                                                           \
        hand_back verb##_in_domain(NULL, event);                                                \
    }                                                                                           \
    static type verb##_text(const char *text)                                                   \
    {                                                                                           \
        hand_back action(&default_domain, label_of(text));                                      \
    }                                                                                           \
    static type verb##_wide(const wchar_t *wide)                                                \
    {                                                                                           \
        char text[WIDE_NAME_BYTES];                                                             \
        hand_back verb##_text(utf8_of(wide, text));                                             \
    }

FOUR_FORMS(int, push, return, push)
FOUR_FORMS(nvtxRangeId_t, start, return, ranges_start)
FOUR_FORMS(void, mark, , ranges_mark)

static int push_with_payload(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    char text[WIDE_NAME_BYTES];
    int result = push_in_domain(domain, event);
    if (nvtx_is_nccl(domain))
        nccl_enter(label_of_event(event, text), event);
    return result;
}

/* NVTX wants the kernel's id of the thread, but many programs give it pthread_self(). */
static void name_thread(uint32_t id, const char *name)
{
    bool is_self = id == (uint32_t)pthread_self();
    recorder_define(
        &(struct log_record){.kind = LOG_THREAD_NAME,
                             .text = name ? name : "",
                             .thread_name = {is_self ? launch_thread_id() : (int64_t)id}});
}

static void name_wide_thread(uint32_t id, const wchar_t *wide)
{
    char text[WIDE_NAME_BYTES];
    name_thread(id, utf8_of(wide, text));
}

static void name_wide_stream(void *stream, const wchar_t *wide)
{
    char text[WIDE_NAME_BYTES];
    ranges_name_stream(stream, utf8_of(wide, text));
}

#define HOOK(module, call, function)                                                          \
    {                                                                                         \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, (NvtxFunctionPointer)(function) \
    }

/* NVTX makes the calls that are not listed do nothing. */
static const struct nvtx_hook {
    NvtxCallbackModule module;
    unsigned call;
    NvtxFunctionPointer function;
} hooks[] = {
    HOOK(CORE, MarkA, mark_text),
    HOOK(CORE, MarkW, mark_wide),
    HOOK(CORE, MarkEx, mark_event),
    HOOK(CORE, RangeStartA, start_text),
    HOOK(CORE, RangeStartW, start_wide),
    HOOK(CORE, RangeStartEx, start_event),
    HOOK(CORE, RangeEnd, ranges_end),
    HOOK(CORE, RangePushA, push_text),
    HOOK(CORE, RangePushW, push_wide),
    HOOK(CORE, RangePushEx, push_event),
    HOOK(CORE, RangePop, pop),
    HOOK(CORE, NameOsThreadA, name_thread),
    HOOK(CORE, NameOsThreadW, name_wide_thread),
    HOOK(CUDA, NameCuStreamA, ranges_name_stream),
    HOOK(CUDA, NameCuStreamW, name_wide_stream),
    HOOK(CUDART, NameCudaStreamA, ranges_name_stream),
    HOOK(CUDART, NameCudaStreamW, name_wide_stream),
    HOOK(CORE2, DomainMarkEx, mark_in_domain),
    HOOK(CORE2, DomainRangeStartEx, start_in_domain),
    HOOK(CORE2, DomainRangeEnd, end_in_domain),
    HOOK(CORE2, DomainRangePushEx, push_with_payload),
    HOOK(CORE2, DomainRangePop, pop_in_domain),
    HOOK(CORE2, DomainRegisterStringA, register_string),
    HOOK(CORE2, DomainRegisterStringW, register_wide_string),
    HOOK(CORE2, DomainCreateA, create_domain),
    HOOK(CORE2, DomainCreateW, create_wide_domain),
};

static void name_source(void)
{
    default_domain.source = recorder_string(SOURCE_NVTX_WORD);
    recorder_saw(SEEN_RANGES);
}

ENTRY_POINT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || !recorder_start())
        return 0;
    pthread_once(&once, name_source);

    for (const struct nvtx_hook *hook = hooks; hook < hooks + sizeof hooks / sizeof *hooks;
         hook++) {
        NvtxFunctionTable table;
        unsigned last_call;
        if (callbacks->GetModuleFunctionTable(hook->module, &table, &last_call) &&
            hook->call <= last_call && table[hook->call])
            *table[hook->call] = hook->function;
    }
    return 1;
}

/* The payload extension, through which NCCL ends some of its ranges */

struct nvtx_extension {
    uint16_t nvtx_version, size, module, compatibility;
    size_t segment_count;
    struct {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
};

enum { PAYLOAD_MODULE = 2, OLDEST_COMPATIBILITY = 0x103, NEWEST_COMPATIBILITY = 0x104 };
enum { SLOT_REGISTER = 0, SLOT_PUSH = 3, SLOT_POP = 4, SLOT_END = 6, SLOTS };

/* Returns what the program gets with no tool attached. */
static uint64_t register_schema(nvtxDomainHandle_t domain, const struct nvtx_schema *schema)
{
    if (nvtx_is_nccl(domain))
        nccl_learn_schema(schema);
    return 0;
}

/* Its name is somewhere in the payload. It is pushed all the same, for the sake of its pop. */
static int payload_push(nvtxDomainHandle_t domain, const struct nvtx_payload *payloads,
                        size_t count)
{
    (void)payloads, (void)count;
    ranges_push(nvtx_domain(domain), (struct label){0, ""});
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int payload_pop(nvtxDomainHandle_t domain, const struct nvtx_payload *payloads, size_t count)
{
    ranges_pop(nvtx_domain(domain));
    if (count && nvtx_is_nccl(domain))
        nccl_leave(payloads);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static void payload_end(nvtxDomainHandle_t domain, nvtxRangeId_t id,
                        const struct nvtx_payload *payloads, size_t count)
{
    (void)domain, (void)payloads, (void)count;
    ranges_end(id);
}

ENTRY_POINT int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension);

/* NVTX has called InitializeInjectionNvtx2 by now. It makes the other slots do nothing. */
int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension)
{
    const intptr_t payload_hooks[SLOTS] = {[SLOT_REGISTER] = (intptr_t)register_schema,
                                           [SLOT_PUSH] = (intptr_t)payload_push,
                                           [SLOT_POP] = (intptr_t)payload_pop,
                                           [SLOT_END] = (intptr_t)payload_end};
    if (!recorder_is_active() || extension->module != PAYLOAD_MODULE ||
        extension->compatibility < OLDEST_COMPATIBILITY ||
        extension->compatibility > NEWEST_COMPATIBILITY || !extension->segment_count)
        return 0;
    for (size_t slot = 0; slot < SLOTS && slot < extension->segments->slot_count; slot++)
        if (payload_hooks[slot])
            extension->segments->slots[slot] = payload_hooks[slot];
    return 1;
}
