/* Follows the receives, and reads each source's sends only as far as they need. A receive whose
 * send lies far ahead, like one that waits all run for a word to stop, is put off until that comes
 * by. So memory holds little more than the messages that were in flight together. */
#include "merge/match/match.h"

#include <inttypes.h>

#include "engine/progress.h"
#include "merge/match/route.h"
#include "merge/match/skips.h"
#include "merge/rows.h"

enum { MAX_RIVALS = 4096, MAX_DOUBTS = 64, LOOKAHEAD = 1 << 14 };

/* Items that wait for their partners, in one line for each channel */

/* Set item_size, and zero the rest. */
struct backlog {
    size_t item_size;
    size_t count;
    VEC(char) items;
    VEC(int64_t) next; /* the places of a channel form a ring; -1 in a free one */
    VEC(int64_t) free_places;
    struct map newest; /* by channel */
};

static char *item_at(const struct backlog *backlog, size_t place)
{
    return backlog->items.items + place * backlog->item_size;
}

static int64_t take_place(struct backlog *backlog)
{
    if (backlog->free_places.count)
        return backlog->free_places.items[--backlog->free_places.count];
    VEC_PUSH(&backlog->next, -1);
    VEC_RESERVE(&backlog->items, backlog->next.count * backlog->item_size);
    return (int64_t)backlog->next.count - 1;
}

static void backlog_put(struct backlog *backlog, uint64_t channel, const void *item)
{
    int64_t place = take_place(backlog), *next = backlog->next.items;
    int64_t *newest = map_at(&backlog->newest, channel, place);
    memcpy(item_at(backlog, (size_t)place), item, backlog->item_size);
    next[place] = next[*newest];
    next[*newest] = place;
    *newest = place;
    backlog->count++;
}

/* The channel's oldest item, which lasts until the next put; or NULL. */
static const void *backlog_take(struct backlog *backlog, uint64_t channel)
{
    const int64_t *newest = map_find(&backlog->newest, channel);
    if (!newest)
        return NULL;
    int64_t *next = backlog->next.items, oldest = next[*newest];
    next[*newest] = next[oldest];
    if (oldest == *newest)
        map_remove(&backlog->newest, channel);
    next[oldest] = -1;
    VEC_PUSH(&backlog->free_places, oldest);
    backlog->count--;
    return item_at(backlog, (size_t)oldest);
}

static void backlog_free(struct backlog *backlog)
{
    VEC_FREE(&backlog->items);
    VEC_FREE(&backlog->next);
    VEC_FREE(&backlog->free_places);
    map_free(&backlog->newest);
}

/* Ends the backlog. Returns its `count` items, sorted, for the caller to free. */
static void *backlog_finish(struct backlog *backlog, int (*compare)(const void *, const void *))
{
    char *items = memory_resize(NULL, backlog->count, backlog->item_size), *at = items;
    for (size_t place = 0; place < backlog->next.count; place++)
        if (backlog->next.items[place] >= 0)
            at = mempcpy(at, item_at(backlog, place), backlog->item_size);
    qsort(items, backlog->count, backlog->item_size, compare);
    backlog_free(backlog);
    return items;
}

/* Matching */

/* The sends of one rank to this one. */
struct sender {
    const struct rank *rank;
    struct letter *next_letter, *end;
    VEC(struct send_row) sends; /* of the open letter */
    size_t next;
};

/* A send that was read on the way to another. */
struct early_send {
    struct send_row send;
    int64_t src;
};

struct deferred_receive {
    struct receive_row receive;
    int64_t row; /* of /messages, if it is sure to have one; else NONE */
};

struct match {
    struct job *job;
    struct rank *rank;
    struct tape *messages;
    VEC(struct sender) senders;
    struct map sender_places;
    struct backlog early, deferred;
    struct skips skips;
    /* Wildcards that may have taken a message, nobody knows which. */
    VEC(struct receive_row) doubts;
    struct parcel buffer;
    int64_t doubted, backwards;
};

/* Either end may be NULL. */
static struct message_row message_of(int64_t src, const struct send_row *send,
                                     const struct receive_row *receive)
{
    struct message_row row = {src, NONE, NONE, NONE, NONE, NONE, NONE, NONE};
    if (receive) {
        row.comm = receive->comm;
        row.tag = receive->tag;
        row.bytes = receive->bytes;
        row.recv_post = receive->recv_post;
        row.recv = receive->recv;
    }
    if (send) {
        row.comm = send->comm;
        row.tag = send->tag;
        row.bytes = send->bytes == NONE ? row.bytes : send->bytes;
        row.send = send->send;
        row.send_done = send->send_done;
    }
    return row;
}

/* A receive that neither completed nor met a send was no message. Returns the row, or NONE. */
static int64_t add_lone_receive(struct match *match, const struct receive_row *receive)
{
    return receive->recv == NONE
               ? NONE
               : TAPE_PUSH(match->messages, message_of(receive->src, NULL, receive));
}

/* `row` is the receive's own, or NONE. */
static void pair(struct match *match, const struct rank *sender, const struct send_row *send,
                 const struct receive_row *receive, int64_t row)
{
    struct message_row *message =
        tape_edit(match->messages, row == NONE ? match->messages->count++ : row);
    *message = message_of(sender->number, send, receive);
    if (receive->recv == NONE)
        return;
    if (sender->clock == match->rank->clock)
        match->backwards += receive->received_ns < send->sent_ns;
    else
        clock_add_message(job_evidence(match->job), sender->clock, send->sent_ns,
                          match->rank->clock, receive->received_ns, receive->blocked_ns);
}

static struct send_row *next_row(struct match *match, struct sender *sender)
{
    if (sender->next < sender->sends.count)
        return &sender->sends.items[sender->next++];
    if (sender->next_letter == sender->end)
        return NULL;
    struct letter *letter = sender->next_letter++;
    sender->sends.count = (size_t)letter->count;
    VEC_RESERVE(&sender->sends, sender->sends.count);
    pack_load(letter->blob, sender->sends.items, sender->sends.count, FIELDS_OF(struct send_row),
              &match->buffer);
    scratch_drop(&letter->blob);
    progress_add(letter->count);
    sender->next = 1;
    return sender->sends.items;
}

static const struct send_row *next_send(struct match *match, struct sender *sender)
{
    for (struct send_row *send; (send = next_row(match, sender));) {
        if (!skips_pass_send(&match->skips, sender->rank->number, send))
            send->queue = QUEUE_UNPAIRED;
        if (send->send != NONE)
            return send;
    }
    return NULL;
}

static bool serve_deferred(struct match *match, const struct rank *sender,
                           const struct send_row *send)
{
    if (!match->deferred.count)
        return false;
    const struct deferred_receive *deferred = backlog_take(
        &match->deferred, channel_of(sender->number, send->comm, send->tag, send->queue));
    if (deferred)
        pair(match, sender, send, &deferred->receive, deferred->row);
    return deferred != NULL;
}

static void put_aside(struct match *match, int64_t src, const struct send_row *send)
{
    if (send->queue == QUEUE_UNPAIRED)
        TAPE_PUSH(match->messages, message_of(src, send, NULL));
    else
        backlog_put(&match->early, channel_of(src, send->comm, send->tag, send->queue),
                    &(struct early_send){*send, src});
}

/* Each receive that is put off lets the next ones look further, so neither backlog runs away. */
static void find_send(struct match *match, struct sender *sender, const struct receive_row *receive)
{
    uint64_t channel = channel_of(receive->src, receive->comm, receive->tag, receive->queue);
    const struct early_send *early = backlog_take(&match->early, channel);
    if (early) {
        pair(match, sender->rank, &early->send, receive, NONE);
        return;
    }
    while (match->early.count < LOOKAHEAD + 2 * match->deferred.count) {
        const struct send_row *send = next_send(match, sender);
        if (!send) {
            add_lone_receive(match, receive);
            return;
        }
        if (serve_deferred(match, sender->rank, send))
            continue;
        if (send->tag == receive->tag && send->comm == receive->comm &&
            send->queue == receive->queue) {
            pair(match, sender->rank, send, receive, NONE);
            return;
        }
        put_aside(match, receive->src, send);
    }
    backlog_put(&match->deferred, channel,
                &(struct deferred_receive){*receive, add_lone_receive(match, receive)});
}

static bool is_in_doubt(const struct match *match, const struct receive_row *receive)
{
    VEC_EACH (&match->doubts, doubt)
        if (doubt->comm == receive->comm && (doubt->src == NONE || doubt->src == receive->src) &&
            (doubt->tag == NONE || doubt->tag == receive->tag))
            return true;
    return match->doubts.count == MAX_DOUBTS;
}

static void add_doubt(struct match *match, const struct receive_row *receive)
{
    if (!is_in_doubt(match, receive))
        VEC_PUSH(&match->doubts, *receive);
}

static struct sender *sender_of(const struct match *match, int64_t src)
{
    const int64_t *place = map_find(&match->sender_places, (uint64_t)src);
    return place && match->senders.count ? &match->senders.items[*place] : NULL;
}

static void match_receive(struct match *match, const struct receive_row *receive)
{
    if (receive->queue == QUEUE_VOID)
        return;
    if (receive->recv == NONE && (receive->src == NONE || receive->tag == NONE)) {
        add_doubt(match, receive);
        return;
    }
    struct sender *sender = sender_of(match, receive->src);
    bool can_pair =
        skips_pass_receive(&match->skips, receive) && sender && receive->queue != QUEUE_UNPAIRED;
    if (can_pair && is_in_doubt(match, receive)) {
        match->doubted += receive->recv != NONE;
        can_pair = false;
    }
    if (can_pair)
        find_send(match, sender, receive);
    else
        add_lone_receive(match, receive);
}

static bool share_channel(const struct receive_row *a, const struct receive_row *b)
{
    return a->src == b->src && a->comm == b->comm && a->tag == b->tag && a->queue == b->queue;
}

/* Receives that threads posted at the same time may have been matched in either order. Taking the
 * one that completed first is never impossible. Returns its place, or NONE if it is this one. */
static int64_t find_earlier_rival(struct tape *receives, int64_t place,
                                  const struct receive_row *receive)
{
    int64_t best = NONE, best_ns = receive->recv == NONE ? INT64_MAX : receive->received_ns;
    uint64_t threads_seen = 0; /* a thread's own receives keep their order */
    for (int64_t i = 1; i <= receive->rivals && i <= MAX_RIVALS; i++) {
        const struct receive_row *rival = tape_get(receives, place + i);
        if (rival->recv_post == NONE)
            break;
        uint64_t thread = UINT64_C(1) << (rival->thread & 63);
        if (!share_channel(receive, rival) || (threads_seen & thread))
            continue;
        threads_seen |= thread;
        if (rival->recv != NONE && rival->received_ns < best_ns) {
            best = place + i;
            best_ns = rival->received_ns;
        }
    }
    return best;
}

static void match_receives(struct match *match)
{
    struct tape *receives = &match->rank->receives;
    for (int64_t place = 0; place < receives->count; place++) {
        struct receive_row receive = *(const struct receive_row *)tape_get(receives, place);
        for (int64_t first; receive.queue >= QUEUE_ORDINARY &&
                            (first = find_earlier_rival(receives, place, &receive)) != NONE;) {
            struct receive_row *rival = tape_edit(receives, first);
            match_receive(match, rival);
            rival->queue = QUEUE_VOID;
        }
        match_receive(match, &receive);
    }
    tape_clear(receives);
}

static void find_senders(struct match *match)
{
    struct letters *inbox = &match->rank->inbox;
    VEC_SORT(inbox, letter_compare);
    VEC_EACH (inbox, letter) {
        int64_t src = route_source_of(letter), count = (int64_t)match->senders.count;
        int64_t place = *map_at(&match->sender_places, (uint64_t)src, count);
        if (place == count)
            VEC_PUSH(&match->senders, (struct sender){match->job->by_number[src], letter});
        match->senders.items[place].end = letter + 1;
    }
}

static int compare_early(const void *a, const void *b)
{
    const struct early_send *first = a, *second = b;
    return first->src != second->src ? COMPARE(first->src, second->src)
                                     : COMPARE(first->send.send, second->send.send);
}

static void finish_sends(struct match *match)
{
    struct early_send *early = backlog_finish(&match->early, compare_early);
    for (size_t i = 0; i < match->early.count; i++)
        TAPE_PUSH(match->messages, message_of(early[i].src, &early[i].send, NULL));
    free(early);
    VEC_EACH (&match->senders, sender) {
        for (const struct send_row *send; (send = next_send(match, sender));)
            if (!serve_deferred(match, sender->rank, send))
                TAPE_PUSH(match->messages, message_of(sender->rank->number, send, NULL));
        VEC_FREE(&sender->sends);
    }
}

void match_rank(struct job *job, struct rank *rank)
{
    struct match match = {job, rank, &rank->tables[TABLE_MESSAGES],
                          .early.item_size = sizeof(struct early_send),
                          .deferred.item_size = sizeof(struct deferred_receive)};
    *match.messages = TAPE_OF(struct message_row);
    find_senders(&match);
    skips_find(&match.skips, job, rank);
    match_receives(&match);
    finish_sends(&match);
    tape_park(match.messages);
    if (match.doubted)
        notes_add(&rank->notes, rank->number,
                  "left messages (%" PRId64 ") unmatched, since an earlier wildcard receive that "
                  "never completed may have taken one of their kind",
                  match.doubted);
    if (match.backwards)
        notes_add(&rank->notes, rank->number,
                  "some messages (%" PRId64 ") seem to arrive before they are sent, so they may be "
                  "wrongly paired; were some MPI calls not intercepted?",
                  match.backwards);
    VEC_FREE(&rank->inbox);
    VEC_FREE(&match.senders);
    backlog_free(&match.deferred);
    skips_free(&match.skips);
    VEC_FREE(&match.doubts);
    map_free(&match.sender_places);
    parcel_free(&match.buffer);
}
