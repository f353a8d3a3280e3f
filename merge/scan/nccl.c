/* The handler for NCCL's calls. It ties them to their kernels, and gives the calls that meet on
 * different ranks one number. A kernel serves the last batch of calls that its thread made before
 * the launch. */
#include "merge/scan/handler.h"

/* Why kernels cannot be matched. */
enum obstacle { IN_GRAPH, NO_LAUNCH, NO_CALL, NO_COMM, MIXED_GROUP, SEVERAL_GPUS, OBSTACLES };

static const char *const obstacle_texts[OBSTACLES] = {
    [IN_GRAPH] = "they ran in CUDA graphs",
    [NO_LAUNCH] = "their launches were not recorded; that needs --trace cuda",
    [NO_CALL] = "no NCCL call was seen to launch them; that needs --trace nvtx, no "
                "NCCL_NVTX_DISABLE, and blocking communicators",
    [NO_COMM] = "NCCL did not name their communicator, or this rank in it; that needs NCCL 2.25 or "
                "later, and for sends and receives that a split communicator be destroyed",
    [MIXED_GROUP] = "one group of calls launched several, and which served which call is unknown",
    [SEVERAL_GPUS] = "one process drives several GPUs of their communicator",
};

struct nccl_launch {
    struct thread_moment at;
    int64_t kernel;
};

struct tying {
    struct scan *scan;
    const struct catalog *catalog;
    struct tape *calls, *kernels, launches;
    struct map devices; /* by communicator; NONE if there are several */
    bool met[OBSTACLES];
};

/* The calls from `first` up to `end`, and what they have in common. */
struct nccl_batch {
    int64_t first, end;
    int64_t label, communicator, bytes;
    bool has_messages, mixes_comms;
};

/* A hash of the channel, which all its members work out alike, plus the turn. */
static int64_t operation_of(const struct scan *scan, const struct nccl_row *call, int64_t turn)
{
    const struct catalog *catalog = &scan->job->catalog;
    const int64_t *own = map_find(&scan->definitions->nccl_ranks, (uint64_t)call->communicator);
    uint64_t channel = hash_text(0, catalog_text(catalog, call->communicator));
    enum name_action action = catalog_facts(catalog, call->name).action;
    if (!call->communicator || turn < 0 || turn >> 56 || (action_is_message(action) && !own))
        return NONE;
    if (action == ACTION_SEND)
        channel = hash_mix(hash_mix(channel, (uint64_t)*own), (uint64_t)call->peer);
    else if (action == ACTION_RECV)
        channel = hash_mix(hash_mix(channel, (uint64_t)call->peer), (uint64_t)*own);
    return (int64_t)(channel >> 7) + turn;
}

static void take(struct scan *scan, void *state, struct scan_stream *stream,
                 const struct log_record *record)
{
    (void)state;
    if (record->kind != LOG_NCCL_CALL)
        return;
    const struct log_nccl_call *it = &record->nccl_call;
    struct nccl_row call = {
        {scan_stream_thread(stream), timebase_ns(&scan->timebase, record->ticks)},
        it->batch,
        scan_string(scan, it->name),
        scan_string(scan, it->comm),
        it->peer >= 0 && it->peer <= INT32_MAX ? it->peer : NONE,
        amount_of(it->bytes),
        NONE};
    call.operation = operation_of(scan, &call, it->turn);
    scan_cover(scan, call.at.time_ns, call.at.time_ns);
    TAPE_PUSH(&scan->tables[TABLE_NCCL], call);
}

/* Of calls and launches alike, which both begin with their moment. */
static int compare_moments(const void *a, const void *b)
{
    const struct thread_moment *first = a, *second = b;
    return first->thread != second->thread ? COMPARE(first->thread, second->thread)
                                           : COMPARE(first->time_ns, second->time_ns);
}

/* Labels each kernel by its own name, until its calls tell better. */
static void find_launches(struct tying *tying)
{
    for (int64_t row = 0; row < tying->kernels->count; row++) {
        const struct kernel_row *kernel = tape_get(tying->kernels, row);
        if (catalog_facts(tying->catalog, kernel->name).kind != NAME_NCCL_KERNEL)
            continue;
        const struct cuda_row *call =
            kernel->work.launch == NONE
                ? NULL
                : tape_get(&tying->scan->tables[TABLE_CUDA], kernel->work.launch);
        int64_t label = catalog_nccl_label(tying->catalog, kernel->name);
        ((struct kernel_row *)tape_edit(tying->kernels, row))->label = label;
        if (!call || catalog_facts(tying->catalog, call->name).action == ACTION_GRAPH)
            tying->met[call ? IN_GRAPH : NO_LAUNCH] = true;
        else
            TAPE_PUSH(&tying->launches, (struct nccl_launch){{call->thread, call->start_ns}, row});
    }
    tape_sort(&tying->launches, compare_moments);
}

static struct nccl_batch read_batch(struct tying *tying, int64_t first)
{
    struct nccl_row lead = *(const struct nccl_row *)tape_get(tying->calls, first);
    struct nccl_batch batch = {first, first, lead.name, lead.communicator};
    bool has_collectives = false, is_mixed = false;
    for (; batch.end < tying->calls->count; batch.end++) {
        const struct nccl_row *call = tape_get(tying->calls, batch.end);
        if (call->at.thread != lead.at.thread || call->batch != lead.batch)
            break;
        enum name_action action = catalog_facts(tying->catalog, call->name).action;
        *(action_is_message(action) ? &batch.has_messages : &has_collectives) = true;
        is_mixed |= call->name != lead.name;
        batch.mixes_comms |= call->communicator != lead.communicator;
        batch.bytes = amount_add(batch.bytes, call->bytes);
    }
    if (is_mixed)
        batch.label = has_collectives ? tying->catalog->nccl_group
                                      : tying->catalog->nccl_labels[ACTION_SENDRECV];
    return batch;
}

/* The first launch, from `row` on, that is not before this call. */
static int64_t launch_from(struct tying *tying, int64_t row, const struct nccl_row *call)
{
    while (row < tying->launches.count &&
           compare_moments(tape_get(&tying->launches, row), call) < 0)
        row++;
    return row;
}

/* Members split a group of collectives into kernels alike, so they meet in the first. */
static void tie_batch(struct tying *tying, const struct nccl_batch *batch, int64_t first_launch,
                      int64_t launches)
{
    if (batch->mixes_comms || (launches > 1 && batch->has_messages)) {
        tying->met[MIXED_GROUP] = true;
        return;
    }
    for (int64_t i = 0; i < launches; i++) {
        const struct nccl_launch *launch = tape_get(&tying->launches, first_launch + i);
        struct kernel_row *kernel = tape_edit(tying->kernels, launch->kernel);
        kernel->label = batch->label;
        kernel->communicator = batch->communicator;
        kernel->bytes = i ? NONE : batch->bytes;
        int64_t *device =
            map_at(&tying->devices, (uint64_t)batch->communicator, kernel->work.device);
        *device = *device == kernel->work.device ? *device : NONE;
        for (int64_t row = batch->first; !i && row < batch->end; row++)
            ((struct nccl_row *)tape_edit(tying->calls, row))->kernel = launch->kernel;
    }
}

static void tie_calls(struct tying *tying)
{
    int64_t passed = 0, tied = 0;
    for (struct nccl_batch batch = {0}; batch.end < tying->calls->count;) {
        batch = read_batch(tying, batch.end);
        struct nccl_row last = *(const struct nccl_row *)tape_get(tying->calls, batch.end - 1);
        const struct nccl_row *next =
            batch.end < tying->calls->count ? tape_get(tying->calls, batch.end) : NULL;
        int64_t first = launch_from(tying, passed, &last);
        passed = launch_from(tying, first,
                             next && next->at.thread == last.at.thread
                                 ? next
                                 : &(struct nccl_row){{last.at.thread, INT64_MAX}});
        if (passed > first)
            tie_batch(tying, &batch, first, passed - first);
        tied += passed - first;
    }
    tying->met[NO_CALL] = tied < tying->launches.count;
}

/* A process counts its turns by communicator, so with several GPUs in one they mean nothing. */
static void check_operations(struct tying *tying)
{
    for (int64_t row = 0; row < tying->calls->count; row++) {
        struct nccl_row *call = tape_edit(tying->calls, row);
        const int64_t *device = map_find(&tying->devices, (uint64_t)call->communicator);
        if (call->operation == NONE) {
            tying->met[NO_COMM] |= call->kernel != NONE;
        } else if (device && *device == NONE) {
            call->operation = NONE;
            tying->met[SEVERAL_GPUS] = true;
        }
    }
}

/* Completes /nccl, and labels NCCL's kernels. It needs /kernels and /cuda whole. */
static void end(struct scan *scan, void *state)
{
    (void)state;
    struct tying tying = {scan, &scan->job->catalog, &scan->tables[TABLE_NCCL],
                          &scan->tables[TABLE_KERNELS], TAPE_OF(struct nccl_launch)};
    tape_sort(tying.calls, compare_moments);
    if (!tying.catalog->has_nccl_kernels)
        return;
    find_launches(&tying);
    tie_calls(&tying);
    check_operations(&tying);
    for (enum obstacle obstacle = 0; obstacle < OBSTACLES; obstacle++)
        if (tying.met[obstacle])
            notes_add(&scan->rank->notes, scan->rank->number,
                      "NCCL kernels are left unmatched, with no waits, where %s",
                      obstacle_texts[obstacle]);
    tape_clear(&tying.launches);
    map_free(&tying.devices);
}

const struct handler nccl_handler = {CLASS_NCCL, .take = take, .end = end};
