/* OpenACC's profiling interface: compute constructs, data regions' entries and exits, updates and
 * waits, as ranges. The runtime loads this library through ACC_PROFLIB. The numbers and the layout
 * are fixed by the OpenACC 2.6 standard. */
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "host/ranges.h"
#include "record/recorder.h"

struct profiling_info {
    int event, valid_bytes, version, device_type, device_number, thread_id;
    long async, async_queue;
    const char *file, *function;
    int line;
};

typedef void (*event_callback)(const struct profiling_info *, const void *event, const void *api);
typedef void (*registrar)(int event, event_callback, int how);

/* Each event's end has the next number. */
static const struct {
    int start;
    const char *name;
} events[] = {
    {10, "acc enter data"}, {12, "acc exit data"}, {14, "acc update"},
    {16, "acc compute"},    {24, "acc wait"},
};

enum { EVENT_COUNT = sizeof events / sizeof *events };

static struct range_domain domain = {.name.text = ""};

static void start_once(void)
{
    if (!recorder_start())
        return;
    recorder_saw(SEEN_RANGES);
    domain.source = recorder_string(SOURCE_OPENACC_WORD);
}

/* GCC's runtime gives no file or line. */
static void push(const char *kind, const struct profiling_info *info)
{
    char text[256];
    bool has_line = info->valid_bytes >= (int)(offsetof(struct profiling_info, line) + sizeof(int));
    if (has_line && info->file) {
        snprintf(text, sizeof text, "%s %.200s:%d", kind, path_base_name(info->file), info->line);
        kind = text;
    }
    ranges_push(&domain, (struct label){recorder_string(kind), kind});
}

static void on_event(const struct profiling_info *info, const void *event, const void *api)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)event;
    (void)api;
    pthread_once(&once, start_once);
    for (int i = 0; i < EVENT_COUNT && recorder_is_active(); i++) {
        if (info->event == events[i].start)
            push(events[i].name, info);
        else if (info->event == events[i].start + 1)
            ranges_pop(&domain);
    }
}

ENTRY_POINT void acc_register_library(registrar add, registrar remove, const void *lookup);

/* Every process with the runtime in it calls this, so recording waits for the first event. */
void acc_register_library(registrar add, registrar remove, const void *lookup)
{
    (void)remove;
    (void)lookup;
    for (int i = 0; i < EVENT_COUNT; i++) {
        add(events[i].start, on_event, 0);
        add(events[i].start + 1, on_event, 0);
    }
}
