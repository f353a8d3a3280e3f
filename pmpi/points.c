#include "pmpi/points.h"

#include <errno.h>
#include <unwind.h>

#include "base/hash.h"
#include "record/filter/known.h"
#include "record/lock.h"
#include "record/module.h"
#include "record/recorder.h"
#include "record/scope.h"

enum {
    MAX_HOPS = 8,
    MAX_HOP_BYTES = 1024, /* so that a hop by a wrong size still reads within the stack */
    ALWAYS_UNWIND = 0,    /* as the size of a glue frame that is large, or varies */
};

struct caller {
    const char *stack; /* the function's stack pointer before its call */
    const void *return_address;
};

struct callers {
    int count, wanted; /* fewer than were wanted means that the stack ends */
    struct caller items[MAX_HOPS];
};

/* What is known of return addresses */

struct lookup points_known;

/* The same for other code. After a dlclose, another plugin may come to lie at these addresses. */
static struct lookup in_plugins;
static atomic_uint unloads_seen;
static struct lock lock = LOCK_INITIALIZER;

static uintptr_t pack_id(int64_t id)
{
    return 2 * (uintptr_t)id;
}

/* A frame's size is even. */
static uintptr_t pack_glue(uintptr_t frame_bytes)
{
    return frame_bytes | 1;
}

static uintptr_t unpack_frame_bytes(uintptr_t value)
{
    return value & ~(uintptr_t)1;
}

ALWAYS_INLINE uintptr_t recall(uint64_t key)
{
    uintptr_t value = lookup_find(&in_plugins, key);
    return value ? value : lookup_find(&points_known, key);
}

bool points_have_seen(enum function_id function, const void *return_address)
{
    return recall(points_key(function, return_address));
}

static void remember(enum function_id function, const void *return_address, uintptr_t value)
{
    struct lookup *known = scope_is_initial(return_address) ? &points_known : &in_plugins;
    lock_take(&lock);
    lookup_set(known, points_key(function, return_address), value);
    lock_release(&lock);
}

static void forget_plugins(void)
{
    lock_take(&lock);
    unsigned unloads = scope_unloads;
    struct lookup_table *table = in_plugins.table;
    for (size_t i = 0; table && i <= table->mask; i++)
        table->slots[i].value = 0;
    unloads_seen = unloads;
    lock_release(&lock);
}

/* Telling glue from the program */

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *context, void *data)
{
    struct callers *callers = data;
    struct caller caller = {(const char *)_Unwind_GetCFA(context), (void *)_Unwind_GetIP(context)};
    if (caller.stack > callers->items[0].stack && caller.return_address)
        callers->items[callers->count++] = caller;
    return callers->count == callers->wanted ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* It goes no further than it must. A fiber's stack may end in garbage, on which libgcc crashes. */
static void unwind(struct callers *callers, int wanted)
{
    wanted = wanted < MAX_HOPS ? wanted : MAX_HOPS;
    if (wanted <= callers->wanted)
        return;
    callers->wanted = wanted;
    callers->count = 1;
    _Unwind_Backtrace(add_caller, callers);
}

bool points_is_binding(const struct module *module)
{
    const char *const marks[] = {"mpi_barrier_", "mpi_barrier_f08_", "_ZN3MPI4InitEv"};
    for (size_t i = 0; *module->name && i < sizeof marks / sizeof *marks; i++)
        if (dynamic_definition(&module->dynamic, marks[i]))
            return true;
    return false;
}

/* The module's own mpi_send_, for MPI_Send. */
static const ElfW(Sym) * find_fortran_wrapper(const struct module *module, const char *name)
{
    char lower[64] = "";
    size_t length = strnlen(name, sizeof lower - 2);
    for (size_t i = 0; i < length; i++) /* tolower() would depend on the locale */
        lower[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    lower[length] = '_';
    return dynamic_definition(&module->dynamic, lower);
}

static bool returns_into(const struct caller *caller, const struct module *module,
                         const ElfW(Sym) * function)
{
    uintptr_t call = (uintptr_t)caller->return_address - 1 - module->bias;
    return function && call - function->st_value < function->st_size;
}

/* Whether the caller is the wrapper or a function that the wrapper calls. It needs no unwinding. */
static bool is_part_of(const struct caller *caller, const struct module *module,
                       const ElfW(Sym) * wrapper)
{
    return wrapper &&
           (returns_into(caller, module, wrapper) ||
            arch_calls((const uint8_t *)(module->bias + wrapper->st_value), wrapper->st_size,
                       _Unwind_FindEnclosingFunction((void *)caller->return_address)));
}

/* A file with its own MPI_Send may be a tool, or the program with wrappers compiled in; the linker
 * exports them either way. Glue is the wrapper and what it called. A wrapper that was inlined into
 * the program is left to the merge. If a library's is not on the stack, it has ended in a jump to a
 * helper, unless it stands behind us and is yet to be called. */
static bool is_glue(enum function_id function, struct callers *callers, int place)
{
    struct module module;
    if (!module_find(callers->items[place].return_address, &module))
        return false;
    if (points_is_binding(&module))
        return true;
    const char *name = library_functions[function].profiling_name + 1;
    const ElfW(Sym) *in_c = dynamic_definition(&module.dynamic, name);
    const ElfW(Sym) *in_fortran = find_fortran_wrapper(&module, name);
    if (!in_c && !in_fortran)
        return false;
    if (!*module.name)
        return is_part_of(&callers->items[place], &module, in_c) ||
               is_part_of(&callers->items[place], &module, in_fortran);
    unwind(callers, MAX_HOPS);
    for (int i = callers->count - 1; i >= 0; i--)
        if (returns_into(&callers->items[i], &module, in_c) ||
            returns_into(&callers->items[i], &module, in_fortran))
            return place <= i;
    bool is_behind_us = in_c && (uintptr_t)shim_next_mpi[function] == module.bias + in_c->st_value;
    return !is_behind_us;
}

/* Learning */

static void learn_glue(enum function_id function, const struct caller *glue, uintptr_t known)
{
    uintptr_t bytes = (uintptr_t)(glue[1].stack - glue->stack);
    bool is_steady = bytes <= MAX_HOP_BYTES && (!known || known == pack_glue(bytes));
    uintptr_t value = pack_glue(is_steady ? bytes : ALWAYS_UNWIND);
    if (value != known)
        remember(function, glue->return_address, value);
}

/* A point keeps its id when it has to be learnt again. */
static int64_t define_point(enum function_id function, const void *return_address)
{
    static struct lookup ids;
    static int64_t count;
    const struct function_facts *facts = &library_functions[function];
    struct module module = {0};
    struct log_point point = {.role = facts->role, .flags = facts->flags};
    point.module = module_find(return_address, &module) ? module_id(&module) : 0;
    point.address = (int64_t)((uintptr_t)return_address - module.bias);

    uint64_t key = hash_mix(hash_mix(function, (uint64_t)point.module), (uint64_t)point.address);
    lock_take(&lock);
    point.id = (int64_t)lookup_find(&ids, key);
    if (!point.id) {
        point.id = ++count;
        recorder_define(&(struct log_record){
            .kind = LOG_POINT, .text = facts->profiling_name + 1, .point = point});
        known_add_point(&point);
        lookup_set(&ids, key, (uintptr_t)point.id);
    }
    lock_release(&lock);
    remember(function, return_address, pack_id(point.id));
    return point.id;
}

static int64_t learn(enum function_id function, const void *stack)
{
    struct callers callers = {
        .count = 1, .wanted = 1, .items = {{stack, arch_return_address(stack)}}};
    for (int place = 0;; place++) {
        const struct caller *caller = &callers.items[place];
        uintptr_t known = recall(points_key(function, caller->return_address));
        if (points_is_point(known))
            return points_unpack_id(known);
        if (!known && !is_glue(function, &callers, place))
            return define_point(function, caller->return_address);
        unwind(&callers, place + 2);
        if (place + 1 == callers.count)
            return define_point(function, caller->return_address);
        learn_glue(function, caller, known);
    }
}

static __attribute__((cold, noinline)) int64_t find_afresh(enum function_id function,
                                                           const void *frame)
{
    int saved_errno = errno;
    if (scope_unloads != unloads_seen)
        forget_plugins();
    int64_t point = learn(function, frame);
    errno = saved_errno;
    return point;
}

int64_t points_find_slowly(enum function_id function, const void *frame)
{
    if (scope_unloads != unloads_seen)
        return find_afresh(function, frame);
    /* A hop counts only if it lands on a known point. */
    const char *stack = frame;
    for (int hop = 0; hop < MAX_HOPS; hop++) {
        uintptr_t value = recall(points_key(function, arch_return_address(stack)));
        if (points_is_point(value))
            return points_unpack_id(value);
        if (unpack_frame_bytes(value) == ALWAYS_UNWIND)
            break;
        stack += unpack_frame_bytes(value);
    }
    return find_afresh(function, frame);
}
