#include "merge/scan/gpu_links.h"

#include <inttypes.h>

#include "engine/heap.h"
#include "merge/scan/gpu_owners.h"

/* A correction of the GPU's times below this is not worth a note. */
enum { TRIVIAL_NS = 10000 };

/* The MPI call and the range around each CUDA call: a sweep over sorted tapes */

struct enclosing_row {
    int64_t row, end_ns;
    int64_t label; /* of the Kokkos kernel that this range is, or lies in */
};

/* Where a thread is, at the time that the sweep has reached. */
struct thread_surroundings {
    struct enclosing_row call, polls;
    bool is_mpis; /* the library's own progress thread */
    VEC(struct enclosing_row) ranges;
};

struct call_sweep {
    struct tape_reader calls, ranges;
    int64_t next_call, next_range;
    struct thread_surroundings *threads;
    int64_t ours, system, nccl; /* strings that mark a range as not the program's */
    int64_t kokkos, kernel;     /* the source and domain of a label */
};

static void leave_ranges(struct thread_surroundings *thread, int64_t time_ns)
{
    while (thread->ranges.count && thread->ranges.items[thread->ranges.count - 1].end_ns <= time_ns)
        thread->ranges.count--;
}

static struct enclosing_row innermost(const struct thread_surroundings *thread)
{
    size_t depth = thread->ranges.count;
    return depth ? thread->ranges.items[depth - 1] : (struct enclosing_row){NONE};
}

/* Between folded polls the program runs, so a CUDA call there may well be its own. */
static void sweep_to(struct call_sweep *sweep, int64_t time_ns)
{
    for (const struct call_row *call;
         (call = tape_read(&sweep->calls, sweep->next_call)) && call->start_ns <= time_ns;
         sweep->next_call++) {
        struct thread_surroundings *thread = &sweep->threads[call->thread];
        if (call->calls == 1)
            thread->call = (struct enclosing_row){sweep->next_call, call->end_ns};
        else if (call->end_ns > thread->polls.end_ns)
            thread->polls = (struct enclosing_row){sweep->next_call, call->end_ns};
    }
    for (const struct range_row *range;
         (range = tape_read(&sweep->ranges, sweep->next_range)) && range->start_ns <= time_ns;
         sweep->next_range++) {
        if (range->source == sweep->ours || range->source == sweep->system ||
            range->domain == sweep->nccl)
            continue;
        struct thread_surroundings *thread = &sweep->threads[range->thread];
        leave_ranges(thread, range->start_ns);
        bool is_label = range->source == sweep->kokkos && range->domain == sweep->kernel;
        int64_t label = is_label ? range->name : innermost(thread).label;
        VEC_PUSH(&thread->ranges, (struct enclosing_row){sweep->next_range, range->end_ns, label});
    }
}

/* What a progress thread does is put down to the rank's latest MPI call. */
static struct located_call locate(struct call_sweep *sweep, struct cuda_row *call, int64_t row)
{
    struct thread_surroundings *thread = &sweep->threads[call->thread];
    sweep_to(sweep, call->start_ns);
    leave_ranges(thread, call->start_ns);
    call->mpi = call->start_ns < thread->call.end_ns ? thread->call.row
                : thread->is_mpis                    ? sweep->next_call - 1
                                                     : NONE;
    bool is_amid_polls = call->mpi == NONE && call->start_ns < thread->polls.end_ns;
    struct enclosing_row range = innermost(thread);
    return (struct located_call){call->correlation, row,
                                 call->start_ns,    range.row,
                                 range.label,       is_amid_polls ? thread->polls.row : NONE};
}

static void find_progress_threads(const struct scan *scan, struct thread_surroundings *threads)
{
    const struct map *numbers = &scan->thread_numbers;
    for (size_t i = 0; i < numbers->capacity; i++)
        if (numbers->slots[i].used)
            threads[numbers->slots[i].value].is_mpis = gpu_track_is_mpis(
                scan, &scan->definitions->thread_names, (int64_t)numbers->slots[i].key);
}

static struct tape locate_calls(struct scan *scan, bool *any_amid_polls)
{
    const struct catalog *catalog = &scan->job->catalog;
    struct tape *calls = &scan->tables[TABLE_CUDA], launches = TAPE_OF(struct located_call);
    struct call_sweep sweep = {
        .calls.tape = &scan->tables[TABLE_MPI],
        .ranges.tape = &scan->tables[TABLE_RANGES],
        .threads = memory_zeroed(scan->thread_numbers.count, sizeof *sweep.threads),
        .ours = scan_word(scan, WORDS_SOURCE, SOURCE_MPIPROF),
        .system = scan_word(scan, WORDS_SOURCE, SOURCE_OSRT),
        .nccl = scan_word(scan, WORDS_DOMAIN, DOMAIN_NCCL),
        .kokkos = scan_word(scan, WORDS_SOURCE, SOURCE_KOKKOS),
        .kernel = scan_word(scan, WORDS_DOMAIN, DOMAIN_KOKKOS_KERNEL),
    };
    find_progress_threads(scan, sweep.threads);
    for (int64_t row = 0; row < calls->count; row++) {
        struct cuda_row *call = tape_edit(calls, row);
        call->blocking = max64(call->blocking, catalog_facts(catalog, call->name).blocking);
        struct located_call located = locate(&sweep, call, row);
        *any_amid_polls |= located.polls != NONE;
        TAPE_PUSH(&launches, located);
    }
    for (size_t i = 0; i < scan->thread_numbers.count; i++)
        VEC_FREE(&sweep.threads[i].ranges);
    free(sweep.threads);
    tape_reader_free(&sweep.calls);
    tape_reader_free(&sweep.ranges);
    return launches;
}

/* From the work to its call */

struct launch_join {
    struct tape_reader launches;
    int64_t next_launch;
    struct map moved_ends; /* by stream: where its last work ends, if that was moved */
    int64_t moved, largest_move_ns;
};

/* CUPTI's conversion of the GPU's time can be a little off. Work that would start before its launch
 * is moved later, and pushes along what follows it in its stream. */
static void keep_causal(struct launch_join *join, struct work_row *work, int64_t launch_ns)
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

static void join_work(struct launch_join *join, struct work_row *work, bool is_kernel)
{
    const struct located_call *launch;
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
    return COMPARE(((const struct located_call *)a)->correlation,
                   ((const struct located_call *)b)->correlation);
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

static void join_all_work(struct scan *scan, struct launch_join *join)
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
}

void gpu_link_launches(struct scan *scan, struct gpu_orderings *orderings)
{
    bool any_amid_polls = false;
    tape_sort(&scan->tables[TABLE_CUDA], compare_calls);
    struct tape launches = locate_calls(scan, &any_amid_polls);
    tape_sort(&launches, compare_launches);
    struct launch_join join = {.launches.tape = &launches};
    join_all_work(scan, &join);
    if (any_amid_polls)
        gpu_find_owners(scan, &launches, &orderings->syncs);
    tape_sort(&scan->tables[TABLE_KERNELS], compare_work_starts);
    tape_sort(&scan->tables[TABLE_MEMCPYS], compare_work_starts);
    if (join.largest_move_ns >= TRIVIAL_NS)
        notes_add(&scan->rank->notes, scan->rank->number,
                  "the GPU's times ran early, so kernels and copies (%" PRId64 ") were moved by up "
                  "to %" PRId64 " us to follow their launches",
                  join.moved, join.largest_move_ns / 1000);
    tape_reader_free(&join.launches);
    map_free(&join.moved_ends);
    tape_clear(&launches);
}

/* What each kernel, copy and blocking call had to wait for: a walk through the CUDA calls in the
 * order of their correlation ids, which is the order in which they were made */

/* By how much work may seem to outlast the call that waited for it. */
enum { SLACK_NS = 20000 };

/* A call that only enqueues something takes a few microseconds. With about a thousand entries in
 * the driver's queue it blocks until there is room. Some, such as the launch that loads a module,
 * also wait for a long kernel: they then return just after it. */
enum { SLOW_CALL_NS = 20000, DEEP_QUEUE = 256, MOST_QUEUED = 1 << 16 };
enum { LONG_WAIT_NS = 1000000, WAKING_NS = 50000 };

/* In the order that they take within one call. */
enum order_step_kind { STEP_SLOW_CALL, STEP_ORDERING, STEP_WORK, STEP_BLOCKING_CALL };

struct order_step {
    int64_t correlation, kind, start_ns;
    int64_t table, row;
};

/* A kernel or a copy. A zeroed one is none. */
struct work_mark {
    bool is_set;
    enum table table;
    int64_t row, start_ns, end_ns;
};

/* What remembers the last-ending work that it must follow. */
enum mark_holder { OF_STREAM, OF_EVENT, OF_CONTEXT, OF_LEGACY_STREAM, OF_BLOCKING_STREAMS };

struct order_walk {
    struct scan *scan;
    struct gpu_orderings *orderings;
    VEC(struct work_mark) marks;
    struct map places;
    struct work_mark everything;
    struct heap queued;        /* work, by its end; the value is twice its row, plus 1 for a copy */
    int64_t pageable, to_host; /* strings */

    /* Of the call that is being followed: */
    struct followed_call {
        int64_t correlation;
        bool has_target;
        struct work_mark target, before_target; /* what it waits for, if it blocks */
        struct work_mark own_work;
        int64_t context, stream; /* of its first work */
    } call;
};

static struct work_mark later(struct work_mark a, struct work_mark b)
{
    return b.is_set && (!a.is_set || b.end_ns >= a.end_ns) ? b : a;
}

/* Lasts until the next call. */
static struct work_mark *mark_of(struct order_walk *walk, enum mark_holder holder, int64_t context,
                                 int64_t id)
{
    int64_t count = (int64_t)walk->marks.count;
    int64_t place = *map_at(&walk->places, hash_mix(gpu_stream_key(context, id), holder), count);
    if (place == count)
        VEC_PUSH(&walk->marks, (struct work_mark){0});
    return &walk->marks.items[place];
}

static void hold(struct order_walk *walk, enum mark_holder holder, int64_t context, int64_t id,
                 struct work_mark mark)
{
    struct work_mark *held = mark_of(walk, holder, context, id);
    *held = later(*held, mark);
}

static int64_t kind_of(const struct order_walk *walk, int64_t context, int64_t stream)
{
    const int64_t *kind = map_find(&walk->orderings->stream_kinds, gpu_stream_key(context, stream));
    return kind ? *kind : STREAM_NON_BLOCKING;
}

/* What new work in the stream must follow. The legacy stream takes turns with the blocking ones. */
static struct work_mark frontier_of(struct order_walk *walk, int64_t context, int64_t stream)
{
    struct work_mark own = *mark_of(walk, OF_STREAM, context, stream);
    int64_t kind = kind_of(walk, context, stream);
    if (kind != STREAM_LEGACY && kind != STREAM_BLOCKING)
        return own;
    enum mark_holder others = kind == STREAM_LEGACY ? OF_BLOCKING_STREAMS : OF_LEGACY_STREAM;
    return later(*mark_of(walk, others, context, 0), own);
}

static void enqueue(struct order_walk *walk, int64_t context, int64_t stream, struct work_mark mark)
{
    int64_t kind = kind_of(walk, context, stream);
    hold(walk, OF_STREAM, context, stream, mark);
    hold(walk, OF_CONTEXT, context, 0, mark);
    if (kind == STREAM_LEGACY || kind == STREAM_BLOCKING)
        hold(walk, kind == STREAM_LEGACY ? OF_LEGACY_STREAM : OF_BLOCKING_STREAMS, context, 0,
             mark);
    walk->everything = later(walk->everything, mark);
}

/* The work that the call waits for, or that its event stands for. */
static struct work_mark target_of(struct order_walk *walk, const struct log_cuda_sync *sync)
{
    if (sync->kind == SYNC_CONTEXT || (sync->kind == SYNC_EVENT_RECORD && sync->stream == NONE))
        return *mark_of(walk, OF_CONTEXT, sync->context, 0);
    if (sync->kind == SYNC_STREAM || sync->kind == SYNC_EVENT_RECORD)
        return frontier_of(walk, sync->context, sync->stream);
    return *mark_of(walk, OF_EVENT, 0, sync->event);
}

static void follow_ordering(struct order_walk *walk, const struct log_cuda_sync *sync)
{
    struct work_mark mark = target_of(walk, sync);
    if (sync->kind == SYNC_EVENT_RECORD) {
        *mark_of(walk, OF_EVENT, 0, sync->event) = mark;
    } else if (sync->kind == SYNC_STREAM_WAIT_EVENT) {
        if (sync->context != NONE)
            enqueue(walk, sync->context, sync->stream, mark);
    } else {
        walk->call.has_target = true;
        walk->call.target = later(walk->call.target, mark);
    }
}

static void refer_to(struct work_mark mark, int64_t *kernel, int64_t *copy)
{
    *kernel = mark.is_set && mark.table == TABLE_KERNELS ? mark.row : NONE;
    *copy = mark.is_set && mark.table == TABLE_MEMCPYS ? mark.row : NONE;
}

/* One call launches all the work of a graph, whose edges are not recorded: a node is taken to
 * follow the earlier ones if they have all ended. */
static void follow_work(struct order_walk *walk, const struct order_step *step)
{
    struct followed_call *call = &walk->call;
    struct work_row *work = tape_edit(&walk->scan->tables[step->table], step->row);
    struct work_mark mark = {true, (enum table)step->table, step->row, work->start_ns,
                             work->end_ns};
    struct work_mark after = frontier_of(walk, work->context, work->stream);
    if (after.start_ns > work->start_ns)
        after = (struct work_mark){0};
    if (call->own_work.end_ns <= work->start_ns)
        after = later(after, call->own_work);
    refer_to(after, &work->after_kernel, &work->after_memcpy);
    enqueue(walk, work->context, work->stream, mark);
    if (!call->own_work.is_set) {
        call->context = work->context;
        call->stream = work->stream;
        call->before_target = after;
    }
    call->own_work = later(call->own_work, mark);
    heap_push(&walk->queued, mark.end_ns, 2 * mark.row + (mark.table == TABLE_MEMCPYS));
    if (walk->queued.count > MOST_QUEUED)
        heap_pop(&walk->queued);
}

/* If it was held up, then by the last of the earlier work to end before it returned. */
static void follow_slow_call(struct order_walk *walk, int64_t row)
{
    struct cuda_row *call = tape_edit(&walk->scan->tables[TABLE_CUDA], row);
    struct heap *queued = &walk->queued;
    while (queued->count && queued->items[0].key <= call->start_ns)
        heap_pop(queued);
    bool is_deep = queued->count >= DEEP_QUEUE;
    int64_t last = NONE;
    while (queued->count && queued->items[0].key <= call->end_ns)
        last = heap_pop(queued).value;
    if (last == NONE)
        return;
    struct work_mark mark = {true, last % 2 ? TABLE_MEMCPYS : TABLE_KERNELS, last / 2};
    const struct work_row *work = tape_get(&walk->scan->tables[mark.table], mark.row);
    if (!is_deep && (work->end_ns - max64(work->start_ns, call->start_ns) < LONG_WAIT_NS ||
                     call->end_ns - work->end_ns > WAKING_NS))
        return;
    call->blocking = 1;
    refer_to(mark, &call->waited_kernel, &call->waited_memcpy);
}

/* A copy from pageable memory returns once it is staged, having waited only for what came before.
 */
static void follow_blocking_call(struct order_walk *walk, int64_t row)
{
    const struct followed_call *state = &walk->call;
    struct cuda_row *call = tape_edit(&walk->scan->tables[TABLE_CUDA], row);
    struct work_mark waited = state->own_work.is_set               ? state->own_work
                              : state->has_target                  ? state->target
                              : call->blocking == BLOCKS_ON_DEVICE ? walk->everything
                                                                   : (struct work_mark){0};
    if (state->own_work.is_set && waited.end_ns > call->end_ns + SLACK_NS)
        waited = state->before_target;
    if (waited.start_ns <= call->end_ns + SLACK_NS &&
        (state->has_target || waited.end_ns <= call->end_ns + SLACK_NS))
        refer_to(waited, &call->waited_kernel, &call->waited_memcpy);
    call->blocking = 1;
}

static void follow_step(struct order_walk *walk, const struct order_step *step)
{
    struct followed_call *call = &walk->call;
    if (step->correlation != call->correlation || !step->correlation) {
        if (call->own_work.is_set) /* the stream of a graph waits for all of it */
            enqueue(walk, call->context, call->stream, call->own_work);
        *call = (struct followed_call){.correlation = step->correlation};
    }
    if (step->kind == STEP_SLOW_CALL)
        follow_slow_call(walk, step->row);
    else if (step->kind == STEP_ORDERING)
        follow_ordering(walk, tape_get(&walk->orderings->syncs, step->row));
    else if (step->kind == STEP_WORK)
        follow_work(walk, step);
    else
        follow_blocking_call(walk, step->row);
}

static void list_work(const struct order_walk *walk, enum table table, struct tape *steps)
{
    struct tape *tape = &walk->scan->tables[table];
    for (int64_t row = 0; row < tape->count; row++) {
        const struct work_row *work = tape_get(tape, row);
        if (work->stream == NONE) /* a migration, which takes no turn */
            continue;
        const struct memcpy_row *copy = table == TABLE_MEMCPYS ? (const void *)work : NULL;
        TAPE_PUSH(steps,
                  (struct order_step){work->correlation, STEP_WORK, work->start_ns, table, row});
        /* Into pageable memory, even an asynchronous copy blocks; not so one in a graph. */
        if (!copy || copy->host_memory != walk->pageable || copy->kind != walk->to_host ||
            work->launch == NONE)
            continue;
        struct cuda_row *call = tape_edit(&walk->scan->tables[TABLE_CUDA], work->launch);
        if (work->end_ns <= call->end_ns + SLACK_NS)
            call->blocking = BLOCKS_ON_OWN;
    }
    tape_park(tape);
}

static int compare_steps(const void *a, const void *b)
{
    const struct order_step *first = a, *second = b;
    if (first->correlation != second->correlation)
        return COMPARE(first->correlation, second->correlation);
    return first->kind != second->kind ? COMPARE(first->kind, second->kind)
                                       : COMPARE(first->start_ns, second->start_ns);
}

static struct tape list_steps(const struct order_walk *walk)
{
    struct tape steps = TAPE_OF(struct order_step), *calls = &walk->scan->tables[TABLE_CUDA];
    struct tape *orderings = &walk->orderings->syncs;
    list_work(walk, TABLE_KERNELS, &steps);
    list_work(walk, TABLE_MEMCPYS, &steps);
    for (int64_t row = 0; row < orderings->count; row++) {
        const struct log_cuda_sync *sync = tape_get(orderings, row);
        TAPE_PUSH(&steps, (struct order_step){sync->correlation, STEP_ORDERING, .row = row});
    }
    for (int64_t row = 0; row < calls->count; row++) {
        const struct cuda_row *call = tape_get(calls, row);
        if (call->blocking)
            TAPE_PUSH(&steps,
                      (struct order_step){call->correlation, STEP_BLOCKING_CALL, .row = row});
        else if (call->calls == 1 && call->end_ns - call->start_ns >= SLOW_CALL_NS)
            TAPE_PUSH(&steps, (struct order_step){call->correlation, STEP_SLOW_CALL, .row = row});
    }
    tape_park(orderings);
    tape_park(calls);
    tape_sort(&steps, compare_steps);
    return steps;
}

void gpu_link_waits(struct scan *scan, struct gpu_orderings *orderings)
{
    struct order_walk walk = {.scan = scan,
                              .orderings = orderings,
                              .pageable = scan_word(scan, WORDS_MEMORY, MEMORY_PAGEABLE),
                              .to_host = scan_word(scan, WORDS_COPY, COPY_TO_HOST)};
    tape_park(&scan->tables[TABLE_CUDA]);
    tape_park(&orderings->syncs);
    struct tape steps = list_steps(&walk);
    for (int64_t i = 0; i < steps.count; i++)
        follow_step(&walk, tape_get(&steps, i));
    tape_clear(&steps);
    VEC_FREE(&walk.marks);
    VEC_FREE(&walk.queued);
    map_free(&walk.places);
}
