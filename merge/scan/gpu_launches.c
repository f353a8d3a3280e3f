/* Finds the MPI call and the range around each CUDA call, and the call that launched each kernel
 * and copy. Both are sweeps over sorted tapes. */
#include <inttypes.h>

#include "merge/scan/gpu.h"

/* A correction of the GPU's times below this is not worth a note. */
enum { TRIVIAL_NS = 10000 };

static const struct {
    const char *word; /* in the name of the call */
    enum blocking blocking;
} blocking_words[] = {
    {"Async", BLOCKS_NOT},
    {"DeviceSynchronize", BLOCKS_ON_DEVICE},
    {"ThreadSynchronize", BLOCKS_ON_DEVICE},
    {"CtxSynchronize", BLOCKS_ON_DEVICE},
    {"Synchronize", BLOCKS_ON_OWN},
    {"Graph", BLOCKS_NOT}, /* cudaGraphAddMemcpyNode */
    {"Memcpy", BLOCKS_ON_OWN},
    {"cudaFree", BLOCKS_ON_DEVICE},
    {"cuMemFree", BLOCKS_ON_DEVICE},
    {"DeviceReset", BLOCKS_ON_DEVICE},
};

static enum blocking blocking_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(blocking_words); i++)
        if (strstr(name, blocking_words[i].word))
            return blocking_words[i].blocking;
    return BLOCKS_NOT;
}

/* Around the calls */

struct span {
    int64_t row, end_ns;
    int64_t label; /* of the Kokkos kernel that this range is, or lies in */
};

/* Where a thread is, at the time that the sweep has reached. */
struct whereabouts {
    struct span call;
    VEC(struct span) ranges;
};

struct sweep {
    struct tape_reader calls, ranges;
    int64_t next_call, next_range;
    struct whereabouts *threads;
    int64_t ours, system, nccl; /* strings that mark a range as not the program's */
    int64_t kokkos, kernel;     /* the source and domain of a label */
};

static void leave_ranges(struct whereabouts *thread, int64_t time_ns)
{
    while (thread->ranges.count && thread->ranges.items[thread->ranges.count - 1].end_ns <= time_ns)
        thread->ranges.count--;
}

static struct span innermost(const struct whereabouts *thread)
{
    size_t depth = thread->ranges.count;
    return depth ? thread->ranges.items[depth - 1] : (struct span){NONE};
}

/* Between folded polls the program runs, so a CUDA call there may well be its own. */
static void sweep_to(struct sweep *sweep, int64_t time_ns)
{
    for (const struct call_row *call;
         (call = tape_read(&sweep->calls, sweep->next_call)) && call->start_ns <= time_ns;
         sweep->next_call++)
        if (call->calls == 1)
            sweep->threads[call->thread].call = (struct span){sweep->next_call, call->end_ns};
    for (const struct range_row *range;
         (range = tape_read(&sweep->ranges, sweep->next_range)) && range->start_ns <= time_ns;
         sweep->next_range++) {
        if (range->source == sweep->ours || range->source == sweep->system ||
            range->domain == sweep->nccl)
            continue;
        struct whereabouts *thread = &sweep->threads[range->thread];
        leave_ranges(thread, range->start_ns);
        bool is_label = range->source == sweep->kokkos && range->domain == sweep->kernel;
        int64_t label = is_label ? range->name : innermost(thread).label;
        VEC_PUSH(&thread->ranges, (struct span){sweep->next_range, range->end_ns, label});
    }
}

struct launch_row {
    int64_t correlation, row, start_ns, range, label;
};

static struct launch_row locate(struct sweep *sweep, struct cuda_row *call, int64_t row)
{
    struct whereabouts *thread = &sweep->threads[call->thread];
    sweep_to(sweep, call->start_ns);
    leave_ranges(thread, call->start_ns);
    call->mpi = call->start_ns < thread->call.end_ns ? thread->call.row : NONE;
    struct span range = innermost(thread);
    return (struct launch_row){call->correlation, row, call->start_ns, range.row, range.label};
}

static struct tape locate_calls(struct scan *scan)
{
    const struct catalog *catalog = &scan->job->catalog;
    struct tape *calls = &scan->tables[TABLE_CUDA], launches = TAPE_OF(struct launch_row);
    struct map blocking_by_name = {0};
    struct sweep sweep = {
        .calls.tape = &scan->tables[TABLE_MPI],
        .ranges.tape = &scan->tables[TABLE_RANGES],
        .threads = memory_zeroed(scan->thread_numbers.count, sizeof *sweep.threads),
        .ours = catalog_find(catalog, "mpiprof"),
        .system = catalog_find(catalog, "osrt"),
        .nccl = catalog_find(catalog, "NCCL"),
        .kokkos = catalog_find(catalog, "kokkos"),
        .kernel = catalog_find(catalog, "kernel"),
    };
    for (int64_t row = 0; row < calls->count; row++) {
        struct cuda_row *call = tape_edit(calls, row);
        int64_t *blocking = map_at(&blocking_by_name, (uint64_t)call->name, NONE);
        if (*blocking == NONE)
            *blocking = blocking_of(catalog_text(catalog, call->name));
        call->blocking = max64(call->blocking, *blocking);
        TAPE_PUSH(&launches, locate(&sweep, call, row));
    }
    for (size_t i = 0; i < scan->thread_numbers.count; i++)
        VEC_FREE(&sweep.threads[i].ranges);
    free(sweep.threads);
    tape_reader_free(&sweep.calls);
    tape_reader_free(&sweep.ranges);
    map_free(&blocking_by_name);
    return launches;
}

/* From the work to its call */

struct join {
    struct tape_reader launches;
    int64_t next_launch;
    struct map moved_ends; /* by stream: where its last work ends, if that was moved */
    int64_t moved, largest_move_ns;
};

/* CUPTI's conversion of the GPU's time can be a little off. Work that would start before its launch
 * is moved later, and pushes along what follows it in its stream. */
static void keep_causal(struct join *join, struct work_row *work, int64_t launch_ns)
{
    uint64_t stream = gpu_stream_key(work->context, work->stream);
    const int64_t *moved_end_ns = map_find(&join->moved_ends, stream);
    int64_t move_ns = max64(launch_ns, moved_end_ns ? *moved_end_ns : 0) - work->start_ns;
    if (move_ns <= 0) {
        if (moved_end_ns)
            map_remove(&join->moved_ends, stream);
        return;
    }
    work->start_ns = time_clamp(work->start_ns + move_ns);
    work->end_ns = time_clamp(work->end_ns + move_ns);
    *map_at(&join->moved_ends, stream, 0) = work->end_ns;
    join->moved++;
    join->largest_move_ns = max64(join->largest_move_ns, move_ns);
}

static void join_work(struct join *join, struct work_row *work, bool is_kernel)
{
    const struct launch_row *launch;
    while ((launch = tape_read(&join->launches, join->next_launch)) &&
           launch->correlation < work->correlation)
        join->next_launch++;
    if (!launch || launch->correlation != work->correlation || !work->correlation)
        return;
    work->launch = launch->row;
    work->range = launch->range;
    if (is_kernel)
        ((struct kernel_row *)work)->label = launch->label;
    keep_causal(join, work, launch->start_ns);
}

static int compare_calls(const void *a, const void *b)
{
    return COMPARE(((const struct cuda_row *)a)->start_ns, ((const struct cuda_row *)b)->start_ns);
}

static int compare_launches(const void *a, const void *b)
{
    return COMPARE(((const struct launch_row *)a)->correlation,
                   ((const struct launch_row *)b)->correlation);
}

static int compare_work_starts(const void *a, const void *b)
{
    return COMPARE(((const struct work_row *)a)->start_ns, ((const struct work_row *)b)->start_ns);
}

static int compare_work_launches(const void *a, const void *b)
{
    int order = COMPARE(((const struct work_row *)a)->correlation,
                        ((const struct work_row *)b)->correlation);
    return order ? order : compare_work_starts(a, b);
}

static void join_all_work(struct scan *scan, struct join *join)
{
    struct tape *kernels = &scan->tables[TABLE_KERNELS], *copies = &scan->tables[TABLE_MEMCPYS];
    tape_sort(kernels, compare_work_launches);
    tape_sort(copies, compare_work_launches);
    for (int64_t kernel = 0, copy = 0; kernel < kernels->count || copy < copies->count;) {
        bool is_kernel =
            copy == copies->count ||
            (kernel < kernels->count &&
             compare_work_launches(tape_get(kernels, kernel), tape_get(copies, copy)) <= 0);
        struct work_row *work =
            is_kernel ? tape_edit(kernels, kernel++) : tape_edit(copies, copy++);
        join_work(join, work, is_kernel);
        scan_cover(scan, work->start_ns, work->end_ns);
    }
    tape_sort(kernels, compare_work_starts);
    tape_sort(copies, compare_work_starts);
}

void gpu_join_launches(struct scan *scan)
{
    tape_sort(&scan->tables[TABLE_CUDA], compare_calls);
    struct tape launches = locate_calls(scan);
    tape_sort(&launches, compare_launches);
    struct join join = {.launches.tape = &launches};
    join_all_work(scan, &join);
    if (join.largest_move_ns >= TRIVIAL_NS)
        notes_add(&scan->rank->notes, scan->rank->number,
                  "the GPU's times ran early, so kernels and copies (%" PRId64 ") were moved by up "
                  "to %" PRId64 " us to follow their launches",
                  join.moved, join.largest_move_ns / 1000);
    tape_reader_free(&join.launches);
    map_free(&join.moved_ends);
    tape_clear(&launches);
}
