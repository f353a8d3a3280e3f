#include "merge/scan/operation.h"

#include "base/hash.h"
#include "merge/scan/scan.h"
#include "merge/scan/thread.h"

static int64_t tag_of(int64_t logged)
{
    return logged >= 0 && logged <= INT32_MAX ? logged : NONE;
}

struct envelope envelope_of(const struct scan *scan, const struct group *group, int64_t peer,
                            int64_t tag)
{
    if (!group)
        return (struct envelope){NONE, NONE, tag_of(tag)};
    int64_t world_rank = peer == PEER_ROOT ? scan->rank->number : group_world_rank(group, peer);
    return (struct envelope){group->row, world_rank, tag_of(tag)};
}

static bool order_is_known(const struct scan *scan)
{
    return !scan->order_is_lost && !scan->windows.is_past_detail;
}

static bool can_be_paired(const struct operation *operation, const struct scan *scan)
{
    return operation->group && operation->group->key && order_is_known(scan);
}

/* `number` is 0 for the communicator's own series, else that of a persistent request. */
static int64_t find_series(struct scan *scan, const struct group *group, int64_t number)
{
    int64_t key = group->row << 32 | (number & UINT32_MAX);
    int64_t count = (int64_t)scan->rank->series.count;
    int64_t place = *map_at(&scan->series_places, (uint64_t)key, count);
    if (place == count)
        VEC_PUSH(&scan->rank->series, (struct series){.key = key});
    return place;
}

/* Members may start persistent collectives in different orders, but must make them in the same. */
static int64_t choose_series(const struct operation *operation, struct scan *scan)
{
    const struct group *group = operation->group;
    bool is_persistent = operation->point->flags & FLAG_PERSISTENT;
    return find_series(scan, group,
                       is_persistent ? ++*map_at(&scan->persistent_counts, (uint64_t)group->row, 0)
                                     : 0);
}

static int64_t choose_lane(const struct operation *operation, struct scan *scan)
{
    if (!(operation->point->flags & FLAG_PARTITIONED))
        return LANE_ORDINARY;
    uint64_t channel = hash_mix(operation->sends, (uint64_t)operation->envelope.comm);
    channel = hash_mix(channel, (uint64_t)operation->envelope.peer);
    channel = hash_mix(channel, (uint64_t)operation->envelope.tag);
    return ++*map_at(&scan->partitioned_counts, channel, 0);
}

void operation_make(struct operation *operation, struct scan *scan, const struct call *call,
                    int64_t row)
{
    enum log_role role = call->outcome == OUTCOME_FAILED ? ROLE_OTHER : call->point->role;
    struct log_source to = {call->peer, call->tag};
    if (role == ROLE_SENDRECV && to.peer == PEER_NULL) { /* at the edge of a grid */
        role = ROLE_RECV;
        to = call->source;
    }
    operation->point = call->point;
    operation->group = call->group;
    operation->sends = role == ROLE_SEND || role == ROLE_SENDRECV;
    operation->receives = role == ROLE_RECV || role == ROLE_SENDRECV || role == ROLE_MATCHED_PROBE;
    operation->is_collective = role >= ROLE_BARRIER && role <= ROLE_COMM_CREATE;
    operation->is_active = operation->is_cancelled = false;
    operation->showing = role == ROLE_RECV ? SHOW_ALL : SHOW_NOTHING;
    operation->envelope = envelope_of(scan, call->group, to.peer, to.tag);
    operation->source = role == ROLE_SENDRECV ? call->source.peer : to.peer;
    operation->source_tag = role == ROLE_SENDRECV ? call->source.tag : to.tag;
    operation->bytes = operation->receives && !operation->sends ? NONE : call->bytes;
    operation->lane = choose_lane(operation, scan);
    operation->made = operation->posted = row;
    operation->send = operation->receive = operation->completion = operation->turn = NONE;
    operation->series = operation->is_collective && can_be_paired(operation, scan)
                            ? choose_series(operation, scan)
                            : NONE;
}

static void start_send(struct operation *operation, struct scan *scan, int64_t lane)
{
    struct envelope to = operation->envelope;
    lane = windows_lost_tag(&scan->windows, to.tag) ? LANE_UNPAIRED : lane;
    if (to.peer != NONE)
        operation->send = TAPE_PUSH(
            &scan->sends, (struct send_row){to.peer, to.comm, to.tag, lane, operation->bytes,
                                            operation->posted, NONE, operation->posted_ns});
}

static void start_receive(struct operation *operation, struct scan *scan, int64_t lane,
                          struct ending by, int64_t thread)
{
    struct envelope from =
        envelope_of(scan, operation->group, operation->source, operation->source_tag);
    lane = windows_lost_tag(&scan->windows, from.tag) ? LANE_UNPAIRED : lane;
    if (from.peer != NONE || (operation->source == PEER_ANY && from.comm != NONE))
        operation->receive =
            TAPE_PUSH(&scan->rank->receives,
                      (struct receive_row){from.peer, from.comm, from.tag, lane, NONE, by.row, NONE,
                                           .received_ns = by.start_ns, .thread = thread});
}

static void start_collective(struct operation *operation, struct scan *scan)
{
    bool is_numbered = operation->series != NONE && order_is_known(scan);
    while (is_numbered && scan->rank->series.items[operation->series].sequel)
        operation->series = scan->rank->series.items[operation->series].sequel;
    operation->turn = is_numbered ? scan->rank->series.items[operation->series].count++ : NONE;
    if (is_numbered && (operation->point->flags & (FLAG_NONBLOCKING | FLAG_PERSISTENT)))
        operation->completion =
            TAPE_PUSH(&scan->tables[TABLE_COMPLETIONS],
                      (struct completion_row){operation->series, operation->turn, operation->made,
                                              operation->posted, NONE});
}

void operation_start(struct operation *operation, struct scan *scan, struct ending by,
                     int64_t thread)
{
    int64_t lane = can_be_paired(operation, scan) ? operation->lane : LANE_UNPAIRED;
    operation->is_active = true;
    operation->is_cancelled = false;
    operation->posted = by.row;
    operation->posted_ns = by.start_ns;
    operation->send = operation->receive = operation->completion = NONE;
    if (operation->sends)
        start_send(operation, scan, lane);
    if (operation->receives)
        start_receive(operation, scan, lane, by, thread);
    if (operation->is_collective)
        start_collective(operation, scan);
}

/* The series goes on in a sequel, so that the skipped turns need no numbers in the timeline. */
static void skip_turns(struct scan *scan, const struct group *group, int64_t number, int64_t turns)
{
    int64_t place = find_series(scan, group, number), sequel = (int64_t)scan->rank->series.count;
    struct series *series = &scan->rank->series.items[place];
    struct series rest = {series->key, .begin = amount_add(series->count, turns)};
    rest.count = rest.begin;
    series->sequel = *map_at(&scan->series_places, (uint64_t)rest.key, 0) = sequel;
    VEC_PUSH(&scan->rank->series, rest);
}

void operation_skip(struct scan *scan, const struct log_skipped *skipped)
{
    const struct group *group = definitions_group(scan->definitions, skipped->comm);
    if (!group || group->row == NONE || !group->key || !order_is_known(scan))
        return;
    int64_t count = amount_of(skipped->count), number = max64(amount_of(skipped->number), 0);
    struct operation operation = {.group = group,
                                  .envelope = envelope_of(scan, group, skipped->peer, skipped->tag),
                                  .source = skipped->peer,
                                  .source_tag = skipped->tag,
                                  .bytes = count,
                                  .posted = NONE,
                                  .receive = NONE};
    if (skipped->kind == SKIPPED_COLLECTIVES)
        skip_turns(scan, group, number, count);
    else if (skipped->kind == SKIPPED_SENDS)
        start_send(&operation, scan, number);
    else if (skipped->kind == SKIPPED_RECEIVES)
        start_receive(&operation, scan, number, (struct ending){NONE}, 0);
    if (operation.receive != NONE)
        ((struct receive_row *)tape_edit(&scan->rank->receives, operation.receive))->bytes = count;
}

static void show_status(const struct operation *operation, struct scan *scan, int64_t bytes)
{
    if (operation->showing == SHOW_NOTHING)
        return;
    struct call_row *row = tape_edit(&scan->tables[TABLE_MPI], operation->posted);
    row->bytes = amount_add(row->bytes, bytes);
    if (operation->showing == SHOW_ALL) {
        row->comm = operation->envelope.comm;
        row->peer = operation->envelope.peer;
        row->tag = operation->envelope.tag;
    }
}

/* Only wildcards are taken from the status: MPICH leaves it empty for some requests. */
void operation_learn(struct operation *operation, struct scan *scan, struct log_received status)
{
    if (!operation->receives)
        return;
    struct envelope from = envelope_of(
        scan, operation->group, operation->source == PEER_ANY ? status.source : operation->source,
        operation->source_tag == TAG_ANY ? status.tag : operation->source_tag);
    int64_t bytes = amount_of(status.bytes);
    if (!operation->sends)
        operation->envelope = from;
    show_status(operation, scan, bytes);
    if (operation->receive == NONE)
        return;
    struct receive_row *receive = tape_edit(&scan->rank->receives, operation->receive);
    receive->src = from.peer;
    receive->tag = from.tag;
    receive->bytes = bytes;
    if (windows_lost_tag(&scan->windows, from.tag))
        receive->lane = LANE_UNPAIRED;
    receive->lane = from.peer == NONE ? LANE_VOID : receive->lane;
}

static void add_clock_evidence(const struct operation *operation, struct scan *scan, int64_t end_ns)
{
    const struct point *point = operation->point;
    if (scan->job->clocks.texts.count == 1 || !(point->flags & FLAG_SYNCHRONOUS) ||
        operation->group->remote_size || (point->role != ROLE_BARRIER && operation->bytes <= 0))
        return;
    uint64_t series = hash_mix(0, (uint64_t)scan->rank->series.items[operation->series].key);
    clock_add_collective(job_evidence(scan->job), hash_mix(series, (uint64_t)operation->turn),
                         scan->rank->clock, operation->posted_ns, end_ns);
}

void operation_complete(struct operation *operation, struct scan *scan, struct ending by)
{
    operation->is_active = false;
    if (operation->send != NONE)
        ((struct send_row *)tape_edit(&scan->sends, operation->send))->send_done = by.row;
    if (operation->receive != NONE) {
        struct receive_row *receive = tape_edit(&scan->rank->receives, operation->receive);
        receive->recv = by.row;
        receive->received_ns = by.end_ns;
        receive->blocked_ns = by.end_ns - by.start_ns;
    }
    if (operation->completion != NONE) {
        struct tape *completions = &scan->tables[TABLE_COMPLETIONS];
        ((struct completion_row *)tape_edit(completions, operation->completion))->done = by.row;
    }
    if (operation->turn != NONE)
        add_clock_evidence(operation, scan, by.end_ns);
}

void operation_void(struct operation *operation, struct scan *scan)
{
    operation->is_active = false;
    if (operation->send != NONE)
        ((struct send_row *)tape_edit(&scan->sends, operation->send))->lane = LANE_VOID;
    if (operation->receive != NONE)
        ((struct receive_row *)tape_edit(&scan->rank->receives, operation->receive))->lane =
            LANE_VOID;
}

/* No status tells whether a cancellation worked. That of a receive which nobody checks is taken to
 * have; that of a send depends on the MPI and on the moment. */
void operation_abandon(struct operation *operation, struct scan *scan)
{
    if (!operation->is_active || !operation->is_cancelled)
        return;
    operation_void(operation, scan);
    if (operation->send != NONE)
        ((struct send_row *)tape_edit(&scan->sends, operation->send))->lane = LANE_DOUBTFUL;
}
