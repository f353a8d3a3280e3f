/* Replays a rank's CUDA calls in the order of their correlation ids, which is the order in which
 * they were made, to learn what each kernel, copy and blocking call had to wait for. */
#include "merge/scan/gpu.h"

/* By how much work may seem to outlast the call that waited for it. */
enum { SLACK_NS = 20000 };

/* In the order that they take within one call. */
enum step_kind { STEP_ORDERING, STEP_WORK, STEP_BLOCKING_CALL };

struct step {
    int64_t correlation, kind, start_ns;
    int64_t table, row;
};

/* A kernel or a copy. A zeroed one is none. */
struct mark {
    bool is_set;
    enum table table;
    int64_t row, start_ns, end_ns;
};

/* What remembers the last-ending work that it must follow. */
enum holder { OF_STREAM, OF_EVENT, OF_CONTEXT, OF_LEGACY_STREAM, OF_BLOCKING_STREAMS };

struct replay {
    struct scan *scan;
    VEC(struct mark) marks;
    struct map places;
    struct mark everything;
    int64_t pageable, to_host; /* strings */

    /* Of the call that is being replayed: */
    struct call_state {
        int64_t correlation;
        bool has_target;
        struct mark target, before_target; /* what it waits for, if it blocks */
        struct mark own_work;
        int64_t context, stream; /* of its first work */
    } call;
};

static struct mark later(struct mark a, struct mark b)
{
    return b.is_set && (!a.is_set || b.end_ns >= a.end_ns) ? b : a;
}

/* Lasts until the next call. */
static struct mark *mark_of(struct replay *replay, enum holder holder, int64_t context, int64_t id)
{
    int64_t count = (int64_t)replay->marks.count;
    int64_t place = *map_at(&replay->places, hash_mix(gpu_stream_key(context, id), holder), count);
    if (place == count)
        VEC_PUSH(&replay->marks, (struct mark){0});
    return &replay->marks.items[place];
}

static void hold(struct replay *replay, enum holder holder, int64_t context, int64_t id,
                 struct mark mark)
{
    struct mark *held = mark_of(replay, holder, context, id);
    *held = later(*held, mark);
}

static int64_t kind_of(const struct replay *replay, int64_t context, int64_t stream)
{
    const int64_t *kind = map_find(&replay->scan->stream_kinds, gpu_stream_key(context, stream));
    return kind ? *kind : STREAM_NON_BLOCKING;
}

/* What new work in the stream must follow. The legacy stream takes turns with the blocking ones. */
static struct mark frontier_of(struct replay *replay, int64_t context, int64_t stream)
{
    struct mark own = *mark_of(replay, OF_STREAM, context, stream);
    int64_t kind = kind_of(replay, context, stream);
    if (kind != STREAM_LEGACY && kind != STREAM_BLOCKING)
        return own;
    enum holder others = kind == STREAM_LEGACY ? OF_BLOCKING_STREAMS : OF_LEGACY_STREAM;
    return later(*mark_of(replay, others, context, 0), own);
}

static void enqueue(struct replay *replay, int64_t context, int64_t stream, struct mark mark)
{
    int64_t kind = kind_of(replay, context, stream);
    hold(replay, OF_STREAM, context, stream, mark);
    hold(replay, OF_CONTEXT, context, 0, mark);
    if (kind == STREAM_LEGACY || kind == STREAM_BLOCKING)
        hold(replay, kind == STREAM_LEGACY ? OF_LEGACY_STREAM : OF_BLOCKING_STREAMS, context, 0,
             mark);
    replay->everything = later(replay->everything, mark);
}

/* The work that the call waits for, or that its event stands for. */
static struct mark target_of(struct replay *replay, const struct log_cuda_sync *sync)
{
    if (sync->kind == SYNC_CONTEXT || (sync->kind == SYNC_EVENT_RECORD && sync->stream == NONE))
        return *mark_of(replay, OF_CONTEXT, sync->context, 0);
    if (sync->kind == SYNC_STREAM || sync->kind == SYNC_EVENT_RECORD)
        return frontier_of(replay, sync->context, sync->stream);
    return *mark_of(replay, OF_EVENT, 0, sync->event);
}

static void replay_ordering(struct replay *replay, const struct log_cuda_sync *sync)
{
    struct mark mark = target_of(replay, sync);
    if (sync->kind == SYNC_EVENT_RECORD) {
        *mark_of(replay, OF_EVENT, 0, sync->event) = mark;
    } else if (sync->kind == SYNC_STREAM_WAIT_EVENT) {
        if (sync->context != NONE)
            enqueue(replay, sync->context, sync->stream, mark);
    } else {
        replay->call.has_target = true;
        replay->call.target = later(replay->call.target, mark);
    }
}

static void refer_to(struct mark mark, int64_t *kernel, int64_t *copy)
{
    *kernel = mark.is_set && mark.table == TABLE_KERNELS ? mark.row : NONE;
    *copy = mark.is_set && mark.table == TABLE_MEMCPYS ? mark.row : NONE;
}

/* One call launches all the work of a graph, whose edges are not recorded: a node is taken to
 * follow the earlier ones if they have all ended. */
static void replay_work(struct replay *replay, const struct step *step)
{
    struct call_state *call = &replay->call;
    struct work_row *work = tape_edit(&replay->scan->tables[step->table], step->row);
    struct mark mark = {true, (enum table)step->table, step->row, work->start_ns, work->end_ns};
    struct mark after = frontier_of(replay, work->context, work->stream);
    if (after.start_ns > work->start_ns)
        after = (struct mark){0};
    if (call->own_work.end_ns <= work->start_ns)
        after = later(after, call->own_work);
    refer_to(after, &work->after_kernel, &work->after_memcpy);
    enqueue(replay, work->context, work->stream, mark);
    if (!call->own_work.is_set) {
        call->context = work->context;
        call->stream = work->stream;
        call->before_target = after;
    }
    call->own_work = later(call->own_work, mark);
}

/* A copy from pageable memory returns once it is staged, having waited only for what came before.
 */
static void replay_blocking_call(struct replay *replay, int64_t row)
{
    const struct call_state *state = &replay->call;
    struct cuda_row *call = tape_edit(&replay->scan->tables[TABLE_CUDA], row);
    struct mark waited = state->own_work.is_set               ? state->own_work
                         : state->has_target                  ? state->target
                         : call->blocking == BLOCKS_ON_DEVICE ? replay->everything
                                                              : (struct mark){0};
    if (state->own_work.is_set && waited.end_ns > call->end_ns + SLACK_NS)
        waited = state->before_target;
    if (waited.start_ns <= call->end_ns + SLACK_NS &&
        (state->has_target || waited.end_ns <= call->end_ns + SLACK_NS))
        refer_to(waited, &call->waited_kernel, &call->waited_memcpy);
    call->blocking = 1;
}

static void replay_step(struct replay *replay, const struct step *step)
{
    struct call_state *call = &replay->call;
    if (step->correlation != call->correlation || !step->correlation) {
        if (call->own_work.is_set) /* the stream of a graph waits for all of it */
            enqueue(replay, call->context, call->stream, call->own_work);
        *call = (struct call_state){.correlation = step->correlation};
    }
    if (step->kind == STEP_ORDERING)
        replay_ordering(replay, tape_get(&replay->scan->orderings, step->row));
    else if (step->kind == STEP_WORK)
        replay_work(replay, step);
    else
        replay_blocking_call(replay, step->row);
}

static void list_work(const struct replay *replay, enum table table, struct tape *steps)
{
    struct tape *tape = &replay->scan->tables[table];
    for (int64_t row = 0; row < tape->count; row++) {
        const struct work_row *work = tape_get(tape, row);
        if (work->stream == NONE) /* a migration, which takes no turn */
            continue;
        const struct memcpy_row *copy = table == TABLE_MEMCPYS ? (const void *)work : NULL;
        TAPE_PUSH(steps, (struct step){work->correlation, STEP_WORK, work->start_ns, table, row});
        /* Into pageable memory, even an asynchronous copy blocks; not so one in a graph. */
        if (!copy || copy->host_memory != replay->pageable || copy->kind != replay->to_host ||
            work->launch == NONE)
            continue;
        struct cuda_row *call = tape_edit(&replay->scan->tables[TABLE_CUDA], work->launch);
        if (work->end_ns <= call->end_ns + SLACK_NS)
            call->blocking = BLOCKS_ON_OWN;
    }
    tape_park(tape);
}

static int compare_steps(const void *a, const void *b)
{
    const struct step *first = a, *second = b;
    if (first->correlation != second->correlation)
        return COMPARE(first->correlation, second->correlation);
    return first->kind != second->kind ? COMPARE(first->kind, second->kind)
                                       : COMPARE(first->start_ns, second->start_ns);
}

static struct tape list_steps(const struct replay *replay)
{
    struct tape steps = TAPE_OF(struct step), *calls = &replay->scan->tables[TABLE_CUDA];
    struct tape *orderings = &replay->scan->orderings;
    list_work(replay, TABLE_KERNELS, &steps);
    list_work(replay, TABLE_MEMCPYS, &steps);
    for (int64_t row = 0; row < orderings->count; row++) {
        const struct log_cuda_sync *sync = tape_get(orderings, row);
        TAPE_PUSH(&steps, (struct step){sync->correlation, STEP_ORDERING, .row = row});
    }
    for (int64_t row = 0; row < calls->count; row++) {
        const struct cuda_row *call = tape_get(calls, row);
        if (call->blocking)
            TAPE_PUSH(&steps, (struct step){call->correlation, STEP_BLOCKING_CALL, .row = row});
    }
    tape_park(orderings);
    tape_park(calls);
    tape_sort(&steps, compare_steps);
    return steps;
}

void gpu_find_order(struct scan *scan)
{
    struct replay replay = {.scan = scan,
                            .pageable = catalog_find(&scan->job->catalog, "pageable"),
                            .to_host = catalog_find(&scan->job->catalog, "DtoH")};
    tape_park(&scan->tables[TABLE_CUDA]);
    tape_park(&scan->orderings);
    struct tape steps = list_steps(&replay);
    for (int64_t i = 0; i < steps.count; i++)
        replay_step(&replay, tape_get(&steps, i));
    tape_clear(&steps);
    VEC_FREE(&replay.marks);
    map_free(&replay.places);
}
