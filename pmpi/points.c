#include "pmpi/points.h"

#include <errno.h>
#include <unwind.h>

#include "record/filter/known.h"
#include "record/lock.h"
#include "record/module.h"
#include "record/recorder.h"

enum {
    MAX_HOPS = 8,
    MAX_HOP_BYTES = 1024, /* so that a hop by a wrong size still reads within the stack */
    ALWAYS_UNWIND = 1,    /* the value of a glue frame that is large, or varies in size */
};

struct frame {
    const char *stack; /* the function's stack pointer before its call */
    const void *return_address;
};

struct trace {
    const char *from;
    int count;
    struct frame frames[MAX_HOPS];
};

struct lookup points_known;
static struct lock lock = LOCK_INITIALIZER;

/* The program itself is never glue, even with a tool linked into it. */
static bool is_glue(enum function_id function, const struct module *module)
{
    const char *const marks[] = {"mpi_barrier_", "mpi_barrier_f08_", "_ZN3MPI4InitEv",
                                 shim_functions[function].profiling_name + 1};
    for (size_t i = 0; *module->name && i < sizeof marks / sizeof *marks; i++)
        if (dynamic_definition(&module->dynamic, marks[i]))
            return true;
    return false;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data)
{
    struct trace *trace = data;
    struct frame frame = {(const char *)_Unwind_GetCFA(context), (void *)_Unwind_GetIP(context)};
    if (frame.stack > trace->from && frame.return_address)
        trace->frames[trace->count++] = frame;
    return trace->count == MAX_HOPS ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void learn_glue(uint64_t key, const struct frame *glue, const struct frame *caller)
{
    uintptr_t bytes = (uintptr_t)(caller->stack - glue->stack);
    uintptr_t known = lookup_find(&points_known, key);
    uintptr_t value =
        bytes > MAX_HOP_BYTES || (known && known != bytes + 1) ? ALWAYS_UNWIND : bytes + 1;
    if (value == known)
        return;
    lock_take(&lock);
    lookup_set(&points_known, key, value);
    lock_release(&lock);
}

static int64_t define_point(enum function_id function, const void *return_address,
                            const struct module *module)
{
    static int64_t count;
    const struct function_facts *facts = &shim_functions[function];
    struct log_record record = {
        .kind = LOG_POINT,
        .text = facts->profiling_name + 1,
        .point = {.role = facts->role,
                  .flags = facts->flags,
                  .module = module ? module_id(module) : 0,
                  .address = (int64_t)((uintptr_t)return_address - (module ? module->bias : 0))}};

    uint64_t key = points_key(function, return_address);
    lock_take(&lock);
    uintptr_t known = lookup_find(&points_known, key);
    record.point.id = known && !(known & 1) ? (int64_t)(known / 2) : count + 1;
    if (record.point.id > count) {
        count++;
        recorder_define(&record);
        known_add_point(&record.point);
        lookup_set(&points_known, key, (uintptr_t)(2 * count));
    }
    lock_release(&lock);
    return record.point.id;
}

static int64_t learn(enum function_id function, const void *stack)
{
    struct trace trace = {.from = stack, .count = 1, .frames = {{stack, *arch_return_slot(stack)}}};
    for (int i = 0;; i++) {
        const struct frame *frame = &trace.frames[i];
        uint64_t key = points_key(function, frame->return_address);
        uintptr_t known = lookup_find(&points_known, key);
        if (known && !(known & 1))
            return (int64_t)(known / 2);

        struct module module;
        bool in_module = module_find(frame->return_address, &module);
        bool glue = known || (in_module && is_glue(function, &module));
        if (glue && i == 0)
            _Unwind_Backtrace(add_frame, &trace);
        if (!glue || i + 1 == trace.count)
            return define_point(function, frame->return_address, in_module ? &module : NULL);
        learn_glue(key, frame, frame + 1);
    }
}

int64_t points_find_slowly(enum function_id function, const void *frame)
{
    /* A hop counts only if it lands on a known point. */
    const char *stack = frame;
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        uintptr_t value =
            lookup_find(&points_known, points_key(function, *arch_return_slot(stack)));
        if (value <= ALWAYS_UNWIND)
            break;
        if (!(value & 1))
            return (int64_t)(value / 2);
        stack += value - 1;
    }
    int saved_errno = errno;
    int64_t point = learn(function, frame);
    errno = saved_errno;
    return point;
}
