/* OpenMP's tool interface (OMPT): each thread's part in a parallel region, and its barriers. This
 * library is preloaded only for -t openmp. The few constants are fixed by the OpenMP 5 standard. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/path.h"
#include "record/lock.h"
#include "record/lookup.h"
#include "record/module.h"
#include "record/recorder.h"
#include "record/scope.h"
#include "record/stream.h"

enum { ON_PARALLEL_BEGIN = 3, ON_PARALLEL_END = 4, ON_IMPLICIT_TASK = 7, ON_SYNC_REGION = 23 };
enum { SCOPE_BEGIN = 1, TASK_INITIAL = 1 };
enum { SYNC_TASKWAIT = 5, SYNC_TASKGROUP = 6, SYNC_REDUCTION = 7 };

typedef void (*any_callback)(void);

struct ompt_tool {
    int (*initialize)(any_callback (*lookup)(const char *), int device, uint64_t *data);
    void (*finalize)(uint64_t *data);
    uint64_t data;
};

/* A runtime may tell a worker that its region has ended only when the next begins. So recent
 * regions keep their true ends, and tasks carry their region's number. */
enum { RECENT = 1024 };
static struct parallel_region {
    _Atomic int64_t number, name, end_ticks;
} regions[RECENT];

static atomic_bool runtime_has_interface;
static int64_t source, barrier_name, taskwait_name;

static int64_t name_at(const void *code)
{
    static struct lock lock = LOCK_INITIALIZER;
    static struct lookup names;
    uint64_t key = hash_mix(scope_unloads, (uintptr_t)code) | 1;
    int64_t name = (int64_t)lookup_find(&names, key);
    if (name || !recorder_is_active())
        return name;

    struct module module;
    char text[256] = "omp parallel";
    if (module_find(code, &module)) {
        const char *path = *module.name ? module.name : program_invocation_name;
        snprintf(text, sizeof text, "omp parallel %.200s+0x%zx", path_base_name(path),
                 (uintptr_t)code - module.bias);
    }
    name = recorder_string(text);
    lock_take(&lock);
    lookup_set(&names, key, (uintptr_t)name);
    lock_release(&lock);
    return name;
}

static void push(int64_t name)
{
    stream_append(LOG_RANGE_PUSH, ticks_now(), &(struct log_range_push){source, 0, name});
}

static void pop(const uint64_t *task)
{
    int64_t number = task ? (int64_t)*task : 0;
    struct parallel_region *region = &regions[number % RECENT];
    int64_t end_ticks = region->end_ticks;
    bool is_over = number && end_ticks && region->number == number;
    stream_append(LOG_RANGE_POP, is_over ? end_ticks : ticks_now(),
                  &(struct log_range_pop){source, 0});
}

/* NOLINTBEGIN(misc-unused-parameters): the signatures are the standard's */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void on_parallel_begin(uint64_t *task, const void *frame, uint64_t *parallel,
                              unsigned threads, int flags, const void *code)
{
    static _Atomic int64_t count;
    int64_t number = ++count;
    struct parallel_region *region = &regions[number % RECENT];
    region->number = number;
    region->end_ticks = 0;
    region->name = name_at(code);
    *parallel = (uint64_t)number;
}

static void on_parallel_end(uint64_t *parallel, uint64_t *task, int flags, const void *code)
{
    struct parallel_region *region = &regions[*parallel % RECENT];
    if (region->number == (int64_t)*parallel)
        region->end_ticks = ticks_now();
}

static void on_implicit_task(int endpoint, uint64_t *parallel, uint64_t *task, unsigned threads,
                             unsigned index, int flags)
{
    if (flags & TASK_INITIAL)
        return;
    if (endpoint != SCOPE_BEGIN) {
        pop(task);
        return;
    }
    *task = parallel ? *parallel : 0;
    push(regions[*task % RECENT].name);
}

static void on_sync_region(int kind, int endpoint, uint64_t *parallel, uint64_t *task,
                           const void *code)
{
    if (kind == SYNC_TASKGROUP || kind == SYNC_REDUCTION)
        return;
    if (endpoint == SCOPE_BEGIN)
        push(kind == SYNC_TASKWAIT ? taskwait_name : barrier_name);
    else
        pop(task);
}

static int initialize(any_callback (*lookup)(const char *), int device, uint64_t *data)
{
    int (*set)(int, any_callback) = (int (*)(int, any_callback))lookup("ompt_set_callback");
    if (!set || !recorder_start())
        return 0;
    recorder_saw(SEEN_RANGES);
    source = recorder_string(SOURCE_OPENMP_WORD);
    barrier_name = recorder_string("omp barrier");
    taskwait_name = recorder_string("omp taskwait");
    set(ON_PARALLEL_BEGIN, (any_callback)on_parallel_begin);
    set(ON_PARALLEL_END, (any_callback)on_parallel_end);
    set(ON_IMPLICIT_TASK, (any_callback)on_implicit_task);
    set(ON_SYNC_REGION, (any_callback)on_sync_region);
    return 1;
}

static void finalize(uint64_t *data)
{
}

ENTRY_POINT struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime);

struct ompt_tool *ompt_start_tool(unsigned version, const char *runtime)
{
    static struct ompt_tool tool = {initialize, finalize};
    runtime_has_interface = true;
    return &tool;
}

/* NOLINTEND(misc-unused-parameters) */

/* LLVM's runtime also has GCC's entry points, but starts a tool as soon as it is used. */
__attribute__((destructor)) static void explain_silence(void)
{
    if (!runtime_has_interface && dlsym(RTLD_DEFAULT, "GOMP_parallel") &&
        !dlsym(RTLD_DEFAULT, "__kmpc_fork_call"))
        recorder_warn_for_job(
            "this OpenMP runtime (GCC's libgomp) has no tool interface, so -t openmp "
            "recorded nothing; run with LLVM's in its place: LD_PRELOAD=libomp.so.5");
}
