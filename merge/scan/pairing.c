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

/* Goes on as a new part, after so many turns that it lacks. Those need no numbers in the timeline.
 */
static void add_part(struct rank *rank, int64_t *place, int64_t skipped_turns)
{
    struct collective_series rest = rank->series.items[*place];
    rest.begin = rest.count = amount_add(rest.count, skipped_turns);
    rest.gaps = rank->gaps;
    *place = (int64_t)rank->series.count;
    VEC_PUSH(&rank->series, rest);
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
    if (rank->series.items[*place].gaps != rank->gaps)
        add_part(rank, place, 0);
    return place;
}

static void start_collective(struct pairing *pairing, struct paired_operation *operation)
{
    struct scan *scan = pairing->scan;
    if (operation->posted_ns < pairing->uncounted_until_ns)
        return;
    int64_t place = *find_series(pairing, operation->group, operation->tracked.number);
    struct collective_series *series = &scan->rank->series.items[place];
    int64_t turn = series->count++;
    if (operation->posted_ns < series->shared_until_ns)
        return;
    operation->series = place;
    operation->turn = turn;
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
    operation->is_unnumbered = pairing->scan->rank->gaps > 0;
    clear_places(operation);
}

void pairing_start(struct pairing *pairing, struct paired_operation *operation,
                   const struct acting_call *by)
{
    const struct operation *it = &operation->tracked;
    int64_t queue = can_pair(pairing, operation->group) ? it->number : QUEUE_UNPAIRED;
    if (it->number && operation->is_unnumbered)
        queue = QUEUE_UNPAIRED;
    operation->posted = by->row;
    operation->posted_ns = by->start_ns;
    clear_places(operation);
    if (it->role == ROLE_FINALIZE)
        pairing->has_finalized = true;
    else if (it->role == ROLE_INIT || it->sends || it->receives || it->is_collective)
        pairing->has_finalized = false;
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
        scan->rank->series.items[operation->series].gaps || operation->group->remote_size ||
        (it->role != ROLE_BARRIER && it->bytes <= 0))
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

static void skip_operations(struct pairing *pairing, const struct log_skipped *it, int64_t ns)
{
    const struct group *group = definitions_group(pairing->scan->definitions, it->comm);
    const struct acting_call no_call = {.row = NONE, .start_ns = ns};
    if (!can_pair(pairing, group) || group->row == NONE)
        return;
    int64_t count = amount_of(it->count), number = max64(amount_of(it->number), 0);
    if (it->kind == SKIPPED_COLLECTIVES)
        add_part(pairing->scan->rank, find_series(pairing, group, number), count);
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

static void reach_skipped(struct pairing *pairing, int64_t start_ns)
{
    const struct log_coverage *coverage = &pairing->scan->coverage;
    for (; pairing->next_skipped < coverage->skipped.count; pairing->next_skipped++) {
        const struct log_skipped *it = &coverage->skipped.items[pairing->next_skipped];
        if (!has_pause_begun(coverage, it->pause, start_ns))
            return;
        if (it->kind == SKIPPED_TAGS)
            lose_tags(pairing, it->tag, it->number);
        else if (it->kind == SKIPPED_ALL || it->count < 0)
            pairing->scan->order_is_lost = true;
        else if (it->count)
            skip_operations(pairing, it, start_ns);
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

/* What was lost in gaps */

static void lose_anything(struct pairing *pairing, struct time_span span)
{
    for (int receives = 0; receives < 2; receives++)
        gaps_add(&pairing->gaps, (struct gap_loss){{NONE, NONE, NONE, 0, receives}, span, NONE});
    pairing->uncounted_until_ns = max64(pairing->uncounted_until_ns, span.end_ns);
    pairing->gaps.may_lack_cancels = true;
    pairing->scan->rank->gaps++;
}

/* Outside its windows, a rank has only counted the receive that was cancelled. */
static void lose_cancel(struct pairing *pairing, struct time_span span)
{
    pairing->gaps.may_lack_cancels = true;
    if (pairing->scan->coverage.is_limited)
        lose_anything(pairing, span);
}

/* `it` has what is needed of an operation that `lost` counts. */
static void lose_operations(struct pairing *pairing, const struct lost_count *lost,
                            const struct operation *it)
{
    const struct group *group = definitions_group(pairing->scan->definitions, it->comm);
    int64_t count = amount_of(lost->logged.count);
    if (!can_pair(pairing, group) || group->row == NONE)
        return;
    if (it->is_collective) {
        struct rank *rank = pairing->scan->rank;
        int64_t *place = find_series(pairing, group, it->number);
        add_part(rank, place, count);
        int64_t *until_ns = &rank->series.items[*place].shared_until_ns;
        *until_ns = max64(*until_ns, lost->span.end_ns);
        return;
    }
    struct envelope with = pairing_envelope(pairing, group, it->peer, it->tag);
    if ((with.peer != NONE || it->peer == PEER_ANY) && !is_lost_tag(pairing, with.tag))
        gaps_add(&pairing->gaps,
                 (struct gap_loss){{with.comm, with.peer, with.tag, it->number, it->receives},
                                   lost->span,
                                   count,
                                   lost->logged.kind == LOST_OPEN_RECEIVES});
}

static void lose_starts(struct pairing *pairing, const struct lost_count *lost)
{
    const struct operation *it = tracker_find(pairing->tracker, lost->logged.peer);
    if (!it || !operation_is_persistent(it))
        lose_anything(pairing, lost->span);
    else if (!it->number || !((const struct paired_operation *)it)->is_unnumbered)
        lose_operations(pairing, lost, it);
}

static void take_lost(struct pairing *pairing, const struct lost_count *lost)
{
    const struct log_lost *it = &lost->logged;
    pairing->gaps.last_end_ns = max64(pairing->gaps.last_end_ns, lost->span.end_ns);
    if (it->kind == LOST_GAP || it->kind == LOST_STATUS)
        return;
    if (it->kind == LOST_CANCELS) {
        lose_cancel(pairing, lost->span);
    } else if (it->kind < LOST_SENDS || it->kind > LOST_STARTS || it->count <= 0 ||
               pairing->lacks_counts) {
        lose_anything(pairing, lost->span);
        tracker_forget_all(pairing->tracker);
    } else if (it->kind == LOST_STARTS) {
        lose_starts(pairing, lost);
    } else {
        lose_operations(pairing, lost,
                        &(struct operation){.receives = it->kind != LOST_SENDS,
                                            .is_collective = it->kind == LOST_COLLECTIVES,
                                            .comm = it->comm,
                                            .peer = it->peer,
                                            .tag = it->tag});
    }
}

static void reach_lost(struct pairing *pairing, int64_t start_ns)
{
    const struct log_coverage *coverage = &pairing->scan->coverage;
    while (pairing->next_lost < coverage->lost.count &&
           coverage->lost.items[pairing->next_lost].span.start_ns < start_ns)
        take_lost(pairing, &coverage->lost.items[pairing->next_lost++]);
}

void pairing_reach(struct pairing *pairing, int64_t start_ns)
{
    const struct log_coverage *coverage = &pairing->scan->coverage;
    reach_lost(pairing, start_ns);
    pairing->is_past_detail = coverage->is_summed && start_ns >= coverage->summed.start_ns;
    reach_skipped(pairing, start_ns);
}

/* The first record of this kind about the stream's gap, or NULL. */
static const struct log_lost *find_lost(const struct scan_stream *stream, struct time_span gap,
                                        enum log_lost_kind kind)
{
    const struct log_coverage *coverage = &stream->scan->coverage;
    for (size_t i = VEC_FIRST_FROM(&coverage->lost, span.start_ns, gap.start_ns - 1);
         i < coverage->lost.count && coverage->lost.items[i].span.start_ns < gap.end_ns; i++) {
        const struct log_lost *it = &coverage->lost.items[i].logged;
        if (it->kind == kind && it->stream == stream->cursor.stream->id)
            return it;
    }
    return NULL;
}

/* A persistent request may have been made again in a gap that nobody counted, with the same handle
 * and another peer. That is taken to be so in a program that has freed one before. */
void pairing_pass_gap(struct pairing *pairing, const struct scan_stream *stream,
                      struct time_span gap, struct paired_operation *last)
{
    if (pairing->has_finalized && gap.end_ns == INT64_MAX)
        return;
    bool is_counted = !stream->cursor.has_met_damage && !pairing->lacks_counts &&
                      find_lost(stream, gap, LOST_GAP);
    const struct log_lost *status = is_counted ? find_lost(stream, gap, LOST_STATUS) : NULL;
    struct log_source asked = last->tracked.source;
    if (status && last->tracked.is_active && !(last->tracked.flags & FLAG_NONBLOCKING) &&
        (asked.peer == PEER_ANY || asked.tag == TAG_ANY)) {
        last->tracked.source = (struct log_source){status->peer, status->tag};
        pairing_receive(pairing, last, NONE);
    }
    last->tracked.is_active = false;
    pairing->gaps.last_end_ns = max64(pairing->gaps.last_end_ns, gap.end_ns);
    if (!is_counted)
        lose_anything(pairing, gap);
    if (!is_counted && pairing->tracker->has_freed_persistent ? tracker_forget_all(pairing->tracker)
                                                              : tracker_forget(pairing->tracker))
        lose_cancel(pairing, gap);
}

void pairing_miss_request(struct pairing *pairing, enum log_role role, int64_t start_ns)
{
    struct time_span now = {start_ns - 1, start_ns + 1};
    if (pairing->gaps.last_end_ns && role == ROLE_START)
        lose_anything(pairing, now);
    else if (pairing->gaps.last_end_ns && role == ROLE_CANCEL)
        lose_cancel(pairing, now);
}

static int compare_lost(const void *left, const void *right)
{
    const struct lost_count *a = left, *b = right;
    return a->span.start_ns != b->span.start_ns ? COMPARE(a->span.start_ns, b->span.start_ns)
                                                : memcmp(&a->logged, &b->logged, sizeof a->logged);
}

/* The whole */

void pairing_begin(struct pairing *pairing, struct scan *scan, struct tracker *tracker)
{
    *pairing = (struct pairing){scan, tracker, TAPE_OF(struct send_row)};
    pairing->lacks_counts = scan->gaps > 0;
    scan->rank->receives = TAPE_OF(struct receive_row);
    combine_skipped(&scan->coverage);
    VEC_SORT(&scan->coverage.lost, compare_lost);
    /* Some counts may be among what is damaged. */
    if (scan->coverage.is_limited && (scan->gaps || scan->rank->source->file.damaged_bytes))
        scan->order_is_lost = true;
}

void pairing_reach_end(struct pairing *pairing)
{
    reach_lost(pairing, INT64_MAX);
}

/* By MPI_Finalize every message has been received, and every member has made each collective. */
static bool reaches_end(const struct pairing *pairing)
{
    const struct scan *scan = pairing->scan;
    const struct log_facts *facts = &scan->rank->source->facts;
    return scan->rank->summary.complete && (pairing->has_finalized || !facts->calls_init) &&
           !scan->coverage.is_limited && !scan->coverage.is_summed && !scan->order_is_lost;
}

void pairing_end(struct pairing *pairing)
{
    struct scan *scan = pairing->scan;
    struct rank *rank = scan->rank;
    rank->reaches_end = reaches_end(pairing);
    rank->has_uncounted = gaps_finish(&pairing->gaps, scan, &pairing->sends);
    if (rank->has_uncounted)
        notes_add(&rank->notes, rank->number,
                  "some MPI calls are missing, in unknown number, so %s",
                  rank->reaches_end
                      ? "those after the last such gap are matched by counting back from the end"
                      : "later messages and collectives of their kinds are left unmatched");
    tape_park(&rank->receives);
    route_sends(scan->job, rank, &pairing->sends);
    tape_clear(&pairing->sends);
    map_free(&pairing->series_places);
}
