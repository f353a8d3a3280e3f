/* Kokkos's tools interface: its kernels' labels, regions, sections, copies and fences, as ranges.
 * Kokkos finds these functions by name. The interface is a stable C ABI, so no header is needed. */
#include <stdatomic.h>
#include <stdio.h>

#include "host/ranges.h"
#include "record/recorder.h"

/* Kinds nest only among themselves: a region may begin in one and end in another. */
enum kokkos_kind { KIND_KERNEL, KIND_REGION, KIND_SECTION, KIND_COPY, KIND_FENCE, KIND_COUNT };
enum { MAX_SECTIONS = 4096 };

static struct range_domain domains[KIND_COUNT] = {
    {.name.text = DOMAIN_KOKKOS_KERNEL_WORD},
    {.name.text = "region"},
    {.name.text = "section"},
    {.name.text = "deep_copy"},
    {.name.text = "fence"},
};

static struct {
    int64_t name;
    _Atomic uint64_t range;
} sections[MAX_SECTIONS];

struct space_handle {
    char name[64];
};

struct tool_settings {
    bool requires_global_fencing;
};

/* Declares an entry point, and begins its definition. */
#define KOKKOSP(name, ...)                        \
    ENTRY_POINT void kokkosp_##name(__VA_ARGS__); \
    void kokkosp_##name(__VA_ARGS__)

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): the signatures are Kokkos's */

static void push(enum kokkos_kind kind, const char *name)
{
    if (recorder_is_active())
        ranges_push(&domains[kind], (struct label){recorder_string(name), name ? name : ""});
}

static void pop(enum kokkos_kind kind)
{
    if (recorder_is_active())
        ranges_pop(&domains[kind]);
}

KOKKOSP(init_library, int order, uint64_t version, uint32_t device_count, void *devices)
{
    if (!recorder_start())
        return;
    recorder_saw(SEEN_RANGES);
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        domains[kind].source = recorder_string(SOURCE_KOKKOS_WORD);
        domains[kind].name.id = recorder_string(domains[kind].name.text);
    }
}

/* Or Kokkos waits for the GPU around every kernel. */
KOKKOSP(request_tool_settings, uint32_t count, struct tool_settings *settings)
{
    settings->requires_global_fencing = false;
}

static void begin_kernel(const char *label, uint64_t *id)
{
    *id = 0;
    push(KIND_KERNEL, label);
}

KOKKOSP(begin_parallel_for, const char *label, uint32_t device, uint64_t *id)
{
    begin_kernel(label, id);
}

KOKKOSP(begin_parallel_reduce, const char *label, uint32_t device, uint64_t *id)
{
    begin_kernel(label, id);
}

KOKKOSP(begin_parallel_scan, const char *label, uint32_t device, uint64_t *id)
{
    begin_kernel(label, id);
}

KOKKOSP(end_parallel_for, uint64_t id)
{
    pop(KIND_KERNEL);
}

KOKKOSP(end_parallel_reduce, uint64_t id)
{
    pop(KIND_KERNEL);
}

KOKKOSP(end_parallel_scan, uint64_t id)
{
    pop(KIND_KERNEL);
}

KOKKOSP(push_profile_region, const char *name)
{
    push(KIND_REGION, name);
}

KOKKOSP(pop_profile_region, void)
{
    pop(KIND_REGION);
}

KOKKOSP(begin_fence, const char *name, uint32_t device, uint64_t *id)
{
    *id = 0;
    push(KIND_FENCE, name);
}

KOKKOSP(end_fence, uint64_t id)
{
    pop(KIND_FENCE);
}

KOKKOSP(begin_deep_copy, struct space_handle to_space, const char *to, const void *to_data,
        struct space_handle from_space, const char *from, const void *from_data, uint64_t bytes)
{
    char name[512];
    snprintf(name, sizeof name, "deep_copy %.240s -> %.240s", from ? from : "", to ? to : "");
    push(KIND_COPY, name);
}

KOKKOSP(end_deep_copy, void)
{
    pop(KIND_COPY);
}

/* Slots are used in turn, so a section lasts until MAX_SECTIONS more have been made. */
KOKKOSP(create_profile_section, const char *name, uint32_t *id)
{
    static atomic_uint count;
    *id = count++ % MAX_SECTIONS;
    sections[*id].name = recorder_string(name);
}

KOKKOSP(start_profile_section, uint32_t id)
{
    if (id < MAX_SECTIONS && recorder_is_active())
        sections[id].range =
            ranges_start(&domains[KIND_SECTION], (struct label){sections[id].name, ""});
}

KOKKOSP(stop_profile_section, uint32_t id)
{
    uint64_t range = id < MAX_SECTIONS ? atomic_exchange(&sections[id].range, 0) : 0;
    if (range)
        ranges_end(range);
}

KOKKOSP(profile_event, const char *name)
{
    if (recorder_is_active())
        ranges_mark(&domains[KIND_REGION], (struct label){recorder_string(name), ""});
}

/* NOLINTEND(misc-unused-parameters) */
