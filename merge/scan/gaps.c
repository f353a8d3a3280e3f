#include "merge/scan/gaps.h"

static const struct time_span never = {INT64_MAX, INT64_MIN};

static uint64_t key_of(struct gap_channel channel)
{
    return hash_mix(channel_of(channel.peer, channel.comm, channel.tag, channel.queue),
                    channel.receives);
}

static bool is_set(struct gap_channel channel)
{
    return channel.comm == NONE || channel.peer == NONE || channel.tag == NONE;
}

static void widen(struct time_span *span, struct time_span other)
{
    *span = (struct time_span){min64(span->start_ns, other.start_ns),
                               max64(span->end_ns, other.end_ns)};
}

/* Unknown numbers */

static void add_uncounted(struct gaps *gaps, struct gap_channel set, struct time_span span)
{
    set.queue = QUEUE_ORDINARY;
    size_t place =
        (size_t)*map_at(&gaps->uncounted_places, key_of(set), (int64_t)gaps->uncounted.count);
    if (place >= gaps->uncounted.count)
        VEC_PUSH(&gaps->uncounted, never);
    span.end_ns = max64(span.end_ns, span.start_ns + 1);
    widen(&gaps->uncounted.items[place], span);
}

void gaps_add(struct gaps *gaps, struct gap_loss loss)
{
    gaps->last_end_ns = max64(gaps->last_end_ns, loss.span.end_ns);
    if (loss.count == NONE || is_set(loss.channel))
        add_uncounted(gaps, loss.channel, loss.span);
    else
        VEC_PUSH(&gaps->counted, loss);
}

/* Covers those of all the sets that hold the channel. */
static struct time_span uncounted_span(const struct gaps *gaps, struct gap_channel channel)
{
    struct time_span span = never;
    for (int any = 0; any < 8 && gaps->uncounted.count; any++) {
        struct gap_channel set = {any & 1 ? NONE : channel.comm, any & 2 ? NONE : channel.peer,
                                  any & 4 ? NONE : channel.tag, QUEUE_ORDINARY, channel.receives};
        const int64_t *place = map_find(&gaps->uncounted_places, key_of(set));
        if (place)
            widen(&span, gaps->uncounted.items[*place]);
    }
    return span;
}

/* Rows of either tape */

union message_end_row {
    struct send_row send;
    struct receive_row receive;
};

struct posting {
    struct gap_channel channel;
    int64_t ns;
    bool is_skipped;
};

static struct posting posting_of(struct scan *scan, const union message_end_row *row, bool receives)
{
    const struct send_row *send = &row->send;
    const struct receive_row *it = &row->receive;
    if (!receives)
        return (struct posting){
            {send->comm, send->dst, send->tag, send->queue}, send->sent_ns, send->send == NONE};
    const struct call_row *call =
        it->recv_post == NONE ? NULL : tape_get(&scan->tables[TABLE_MPI], it->recv_post);
    return (struct posting){{it->comm, it->src, it->tag, it->queue, true},
                            call ? call->start_ns : it->received_ns,
                            !call};
}

/* A receive whose end was lost may have taken a message of any channel that it asked for, or none.
 */
static void doubt_open_receives(struct gaps *gaps, struct scan *scan)
{
    struct tape *receives = &scan->rank->receives;
    for (int64_t place = 0; place < receives->count; place++) {
        union message_end_row row = {.receive =
                                         *(const struct receive_row *)tape_get(receives, place)};
        if (row.receive.recv != NONE || row.receive.queue < QUEUE_ORDINARY)
            continue;
        struct posting it = posting_of(scan, &row, true);
        if (it.is_skipped || it.ns > gaps->last_end_ns ||
            !(is_set(it.channel) || gaps->may_lack_cancels))
            continue;
        add_uncounted(gaps, it.channel, (struct time_span){it.ns - 1, it.ns + 1});
        ((struct receive_row *)tape_edit(receives, place))->queue = QUEUE_VOID;
    }
    VEC_EACH (&gaps->counted, loss)
        if (loss->may_be_cancelled && gaps->may_lack_cancels)
            add_uncounted(gaps, loss->channel, loss->span);
}

/* Rewriting one tape */

struct channel_progress {
    struct gap_channel channel;
    struct time_span uncounted; /* `never` once its row is written */
    int64_t shared_until_ns;    /* another thread lost some of its operations, until then */
};

struct rewriting {
    const struct gaps *gaps;
    bool receives;
    struct tape out;
    VEC(struct channel_progress) channels;
    struct map places;
    size_t next_loss;
};

static void push_skipped(struct rewriting *rewriting, struct gap_channel it, int64_t count)
{
    if (it.receives)
        TAPE_PUSH(&rewriting->out,
                  (struct receive_row){it.peer, it.comm, it.tag, it.queue, count, NONE, NONE});
    else
        TAPE_PUSH(&rewriting->out,
                  (struct send_row){it.peer, it.comm, it.tag, it.queue, count, NONE, NONE});
}

/* Takes the channel up to this time. NULL if nothing can be counted then. */
static struct channel_progress *reach(struct rewriting *rewriting, struct gap_channel channel,
                                      int64_t ns)
{
    size_t count = rewriting->channels.count;
    size_t place = (size_t)*map_at(&rewriting->places, key_of(channel), (int64_t)count);
    if (place >= count)
        VEC_PUSH(&rewriting->channels,
                 (struct channel_progress){channel, uncounted_span(rewriting->gaps, channel)});
    struct channel_progress *progress = &rewriting->channels.items[place];
    if (ns <= progress->uncounted.start_ns)
        return progress;
    if (ns < progress->uncounted.end_ns)
        return NULL;
    push_skipped(rewriting, channel, NONE);
    progress->uncounted = never;
    return progress;
}

static void push_losses_before(struct rewriting *rewriting, int64_t ns)
{
    for (; rewriting->next_loss < rewriting->gaps->counted.count; rewriting->next_loss++) {
        const struct gap_loss *loss = &rewriting->gaps->counted.items[rewriting->next_loss];
        if (loss->span.start_ns >= ns)
            return;
        struct channel_progress *progress =
            loss->channel.receives == rewriting->receives
                ? reach(rewriting, loss->channel, loss->span.start_ns + 1)
                : NULL;
        if (!progress)
            continue;
        push_skipped(rewriting, loss->channel, loss->count);
        progress->shared_until_ns = max64(progress->shared_until_ns, loss->span.end_ns);
    }
}

/* Returns whether the row can keep its turn. */
static bool take_turn(struct rewriting *rewriting, struct posting it)
{
    push_losses_before(rewriting, it.ns);
    if (it.channel.queue < QUEUE_ORDINARY || is_set(it.channel))
        return true;
    const struct channel_progress *progress = reach(rewriting, it.channel, it.ns);
    if (!progress || it.is_skipped || it.ns >= progress->shared_until_ns)
        return progress != NULL;
    push_skipped(rewriting, it.channel, 1);
    return false;
}

static void rewrite(const struct gaps *gaps, struct scan *scan, struct tape *tape, bool receives)
{
    struct rewriting rewriting = {gaps, receives, {.fields = tape->fields}};
    size_t size = tape->fields * sizeof(int64_t);
    for (int64_t place = 0; place < tape->count; place++) {
        union message_end_row row = {0};
        memcpy(&row, tape_get(tape, place), size);
        struct posting it = posting_of(scan, &row, receives);
        if (!take_turn(&rewriting, it))
            *(receives ? &row.receive.queue : &row.send.queue) =
                it.is_skipped ? QUEUE_VOID : QUEUE_UNPAIRED;
        memcpy(tape_edit(&rewriting.out, rewriting.out.count++), &row, size);
    }
    push_losses_before(&rewriting, INT64_MAX);
    VEC_EACH (&rewriting.channels, progress)
        if (progress->uncounted.start_ns != never.start_ns)
            push_skipped(&rewriting, progress->channel, NONE);
    tape_clear(tape);
    *tape = rewriting.out;
    VEC_FREE(&rewriting.channels);
    map_free(&rewriting.places);
}

bool gaps_finish(struct gaps *gaps, struct scan *scan, struct tape *sends)
{
    if (gaps->last_end_ns) {
        doubt_open_receives(gaps, scan);
        rewrite(gaps, scan, sends, false);
        rewrite(gaps, scan, &scan->rank->receives, true);
        tape_park(&scan->tables[TABLE_MPI]);
    }
    bool any = gaps->uncounted.count;
    VEC_FREE(&gaps->counted);
    VEC_FREE(&gaps->uncounted);
    map_free(&gaps->uncounted_places);
    return any;
}
