#include "merge/scan/pairing.h"

#include "merge/match/route.h"

static int64_t tag_of(int64_t logged)
{
    return logged >= 0 && logged <= INT32_MAX ? logged : NONE;
}

struct envelope pairing_envelope(const struct pairing *pairing, const struct group *group,
                                 int64_t peer, int64_t tag)
{
    if (!group)
        return (struct envelope){NONE, NONE, tag_of(tag)};
    int64_t world_rank =
        peer == PEER_ROOT ? pairing->scan->rank->number : group_world_rank(group, peer);
    return (struct envelope){group->row, world_rank, tag_of(tag)};
}

static bool can_pair(const struct pairing *pairing, const struct group *group)
{
    return group && group->key && !pairing->scan->order_is_lost && !pairing->is_past_detail;
}

static bool is_lost_tag(const struct pairing *pairing, int64_t tag)
{
    return tag < pairing->end_of_lost_tags && tag >= pairing->first_lost_tag;
}

/* Taking a turn */

static int64_t add_send(struct pairing *pairing, struct envelope to, int64_t queue, int64_t bytes,
                        const struct acting_call *by)
{
    if (to.peer == NONE)
        return NONE;
    return TAPE_PUSH(&pairing->sends,
                     (struct send_row){to.peer, to.comm, to.tag,
                                       is_lost_tag(pairing, to.tag) ? QUEUE_UNPAIRED : queue, bytes,
                                       by->row, NONE, by->start_ns});
}

static int64_t add_receive(struct pairing *pairing, const struct group *group,
                           struct log_source source, int64_t queue, int64_t bytes,
                           const struct acting_call *by)
{
    struct envelope from = pairing_envelope(pairing, group, source.peer, source.tag);
    if (from.peer == NONE && (source.peer != PEER_ANY || from.comm == NONE))
        return NONE;
    return TAPE_PUSH(&pairing->scan->rank->receives,
                     (struct receive_row){from.peer, from.comm, from.tag,
                                          is_lost_tag(pairing, from.tag) ? QUEUE_UNPAIRED : queue,
                                          bytes, by->row, NONE, .received_ns = by->start_ns,
                                          .thread = by->thread});
}

/* The place of its latest part among the rank's series, which lasts until the next call. `number`
 * is 0 for the communicator's own series, else that of a persistent request. */
static int64_t *find_series(struct pairing *pairing, const struct group *group, int64_t number)
{
    struct rank *rank = pairing->scan->rank;
    int64_t key = (int64_t)pack_halves(group->row, number), count = (int64_t)rank->series.count;
    int64_t *place = map_at(&pairing->series_places, (uint64_t)key, count);
    if (*place == count)
        VEC_PUSH(&rank->series, (struct collective_series){.key = key});
    return place;
}

static void start_collective(struct pairing *pairing, struct paired_operation *operation)
{
    struct scan *scan = pairing->scan;
    operation->series = *find_series(pairing, operation->group, operation->tracked.number);
    operation->turn = scan->rank->series.items[operation->series].count++;
    if (operation->tracked.flags & (FLAG_NONBLOCKING | FLAG_PERSISTENT))
        operation->completion =
            TAPE_PUSH(&scan->tables[TABLE_COMPLETIONS],
                      (struct completion_row){operation->series, operation->turn, operation->made,
                                              operation->posted, NONE});
}

/* An operation's steps */

static void clear_places(struct paired_operation *operation)
{
    operation->send = operation->receive = operation->completion = NONE;
    operation->series = operation->turn = NONE;
}

void pairing_make(struct pairing *pairing, struct paired_operation *operation,
                  const struct group *group, int64_t row)
{
    operation->group = group;
    operation->envelope =
        pairing_envelope(pairing, group, operation->tracked.peer, operation->tracked.tag);
    operation->made = operation->posted = row;
    clear_places(operation);
}

void pairing_start(struct pairing *pairing, struct paired_operation *operation,
                   const struct acting_call *by)
{
    const struct operation *it = &operation->tracked;
    int64_t queue = can_pair(pairing, operation->group) ? it->number : QUEUE_UNPAIRED;
    operation->posted = by->row;
    operation->posted_ns = by->start_ns;
    clear_places(operation);
    if (it->sends)
        operation->send = add_send(pairing, operation->envelope, queue, amount_of(it->bytes), by);
    if (it->receives)
        operation->receive = add_receive(pairing, operation->group, it->source, queue, NONE, by);
    if (it->is_collective && queue != QUEUE_UNPAIRED)
        start_collective(pairing, operation);
}

static struct send_row *edit_send(struct pairing *pairing, const struct paired_operation *operation)
{
    return operation->send == NONE ? NULL : tape_edit(&pairing->sends, operation->send);
}

static struct receive_row *edit_receive(struct pairing *pairing,
                                        const struct paired_operation *operation)
{
    struct tape *receives = &pairing->scan->rank->receives;
    return operation->receive == NONE ? NULL : tape_edit(receives, operation->receive);
}

void pairing_receive(struct pairing *pairing, struct paired_operation *operation, int64_t bytes)
{
    struct log_source source = operation->tracked.source;
    struct envelope from = pairing_envelope(pairing, operation->group, source.peer, source.tag);
    if (!operation->tracked.sends)
        operation->envelope = from;
    struct receive_row *receive = edit_receive(pairing, operation);
    if (!receive)
        return;
    receive->src = from.peer;
    receive->tag = from.tag;
    receive->bytes = bytes;
    if (from.peer == NONE)
        receive->queue = QUEUE_VOID;
    else if (is_lost_tag(pairing, from.tag))
        receive->queue = QUEUE_UNPAIRED;
}

static void add_clock_evidence(struct scan *scan, const struct paired_operation *operation,
                               int64_t end_ns)
{
    const struct operation *it = &operation->tracked;
    if (scan->job->clocks.texts.count == 1 || !(it->flags & FLAG_SYNCHRONOUS) ||
        operation->group->remote_size || (it->role != ROLE_BARRIER && it->bytes <= 0))
        return;
    uint64_t series = hash_mix(0, (uint64_t)scan->rank->series.items[operation->series].key);
    clock_add_collective(job_evidence(scan->job), hash_mix(series, (uint64_t)operation->turn),
                         scan->rank->clock, operation->posted_ns, end_ns);
}

/* The calls of a session wait for nobody. */
static void add_milestone(struct scan *scan, enum log_role role, const struct acting_call *by)
{
    const struct call_row *row = tape_get(&scan->tables[TABLE_MPI], by->row);
    if (!strstr(catalog_text(&scan->job->catalog, row->name), "Session"))
        clock_add_milestone(job_evidence(scan->job), scan->rank->clock, role, by->end_ns);
}

void pairing_complete(struct pairing *pairing, const struct paired_operation *operation,
                      const struct acting_call *by)
{
    struct send_row *send = edit_send(pairing, operation);
    struct receive_row *receive = edit_receive(pairing, operation);
    if (send)
        send->send_done = by->row;
    if (receive) {
        receive->recv = by->row;
        receive->received_ns = by->end_ns;
        receive->blocked_ns = by->end_ns - by->start_ns;
    }
    if (operation->completion != NONE) {
        struct tape *completions = &pairing->scan->tables[TABLE_COMPLETIONS];
        ((struct completion_row *)tape_edit(completions, operation->completion))->done = by->row;
    }
    if (operation->turn != NONE)
        add_clock_evidence(pairing->scan, operation, by->end_ns);
    else if (operation->tracked.role == ROLE_INIT || operation->tracked.role == ROLE_FINALIZE)
        add_milestone(pairing->scan, operation->tracked.role, by);
}

void pairing_withdraw(struct pairing *pairing, const struct paired_operation *operation,
                      bool send_is_doubtful)
{
    struct send_row *send = edit_send(pairing, operation);
    struct receive_row *receive = edit_receive(pairing, operation);
    if (send)
        send->queue = send_is_doubtful ? QUEUE_DOUBTFUL : QUEUE_VOID;
    if (receive)
        receive->queue = QUEUE_VOID;
}

void pairing_count_rivals(struct pairing *pairing, const struct paired_operation *operation)
{
    int64_t rivals = pairing->scan->rank->receives.count - operation->receive - 1;
    if (operation->receive != NONE && rivals > 0)
        edit_receive(pairing, operation)->rivals = rivals;
}

/* What was skipped between windows */

/* The series goes on as a new part, so that the skipped turns need no numbers in the timeline. */
static void skip_turns(struct pairing *pairing, const struct group *group, int64_t number,
                       int64_t turns)
{
    struct rank *rank = pairing->scan->rank;
    int64_t *place = find_series(pairing, group, number);
    struct collective_series rest = rank->series.items[*place];
    rest.begin = rest.count = amount_add(rest.count, turns);
    *place = (int64_t)rank->series.count;
    VEC_PUSH(&rank->series, rest);
}

static void skip_operations(struct pairing *pairing, const struct log_skipped *it)
{
    const struct group *group = definitions_group(pairing->scan->definitions, it->comm);
    const struct acting_call no_call = {.row = NONE};
    if (!can_pair(pairing, group) || group->row == NONE)
        return;
    int64_t count = amount_of(it->count), number = max64(amount_of(it->number), 0);
    if (it->kind == SKIPPED_COLLECTIVES)
        skip_turns(pairing, group, number, count);
    else if (it->kind == SKIPPED_SENDS)
        add_send(pairing, pairing_envelope(pairing, group, it->peer, it->tag), number, count,
                 &no_call);
    else if (it->kind == SKIPPED_RECEIVES)
        add_receive(pairing, group, (struct log_source){it->peer, it->tag}, number, count,
                    &no_call);
}

static void lose_tags(struct pairing *pairing, int64_t first, int64_t last)
{
    struct rank *rank = pairing->scan->rank;
    if (!pairing->end_of_lost_tags)
        notes_add(
            &rank->notes, rank->number,
            "not all messages between its windows could be counted (there were too many "
            "different tags, or a send was cancelled), so some later ones are left unmatched");
    if (!pairing->end_of_lost_tags || first < pairing->first_lost_tag)
        pairing->first_lost_tag = max64(first, 0);
    pairing->end_of_lost_tags = max64(pairing->end_of_lost_tags, amount_of(last) + 1);
}

static bool has_pause_begun(const struct log_coverage *coverage, int64_t pause, int64_t ns)
{
    return pause <= 0 || ((size_t)pause <= coverage->windows.count &&
                          ns > coverage->windows.items[pause - 1].end_ns);
}

void pairing_reach(struct pairing *pairing, int64_t start_ns)
{
    const struct log_coverage *coverage = &pairing->scan->coverage;
    pairing->is_past_detail = coverage->is_summed && start_ns >= coverage->summed.start_ns;
    for (; pairing->next_skipped < coverage->skipped.count; pairing->next_skipped++) {
        const struct log_skipped *it = &coverage->skipped.items[pairing->next_skipped];
        if (!has_pause_begun(coverage, it->pause, start_ns))
            return;
        if (it->kind == SKIPPED_TAGS)
            lose_tags(pairing, it->tag, it->number);
        else if (it->kind == SKIPPED_ALL || it->count < 0)
            pairing->scan->order_is_lost = true;
        else if (it->count)
            skip_operations(pairing, it);
    }
}

static int compare_skipped(const void *left, const void *right)
{
    const struct log_skipped *a = left, *b = right;
    const struct {
        int64_t left, right;
    } keys[] = {{a->pause, b->pause}, {a->kind, b->kind}, {a->comm, b->comm},
                {a->peer, b->peer},   {a->tag, b->tag},   {a->number, b->number}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].left != keys[i].right)
            return COMPARE(keys[i].left, keys[i].right);
    return 0;
}

/* Sorts them by pause, and adds up those that differ only in their counts. */
static void combine_skipped(struct log_coverage *coverage)
{
    struct log_skipped *skipped = coverage->skipped.items;
    size_t kept = 0;
    VEC_SORT(&coverage->skipped, compare_skipped);
    VEC_EACH (&coverage->skipped, it) {
        if (kept && !compare_skipped(&skipped[kept - 1], it))
            skipped[kept - 1].count =
                (int64_t)((uint64_t)skipped[kept - 1].count + (uint64_t)it->count);
        else
            skipped[kept++] = *it;
    }
    coverage->skipped.count = kept;
}

/* The whole */

void pairing_begin(struct pairing *pairing, struct scan *scan)
{
    *pairing = (struct pairing){scan, TAPE_OF(struct send_row)};
    scan->rank->receives = TAPE_OF(struct receive_row);
    combine_skipped(&scan->coverage);
    /* Some counts may be among what is damaged. */
    if (scan->coverage.is_limited && (scan->gaps || scan->rank->source->file.damaged_bytes))
        scan->order_is_lost = true;
}

void pairing_end(struct pairing *pairing)
{
    struct scan *scan = pairing->scan;
    tape_park(&scan->rank->receives);
    route_sends(scan->job, scan->rank, &pairing->sends);
    tape_clear(&pairing->sends);
    map_free(&pairing->series_places);
}
