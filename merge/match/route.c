#include "merge/match/route.h"

#include "merge/rows.h"

/* A rank that talks to few others fills whole letters; one that talks to all sends shorter ones. */
enum { LETTER_ROWS = 256, MAX_WAITING_ROWS = 1 << 18 };

struct tray {
    int64_t dst;
    VEC(struct send_row) sends;
};

struct outbox {
    struct job *job;
    int64_t next_place;
    VEC(struct tray) trays;
    struct map places, doubtful_channels;
    int64_t waiting;
    struct parcel buffer;
};

static void empty_tray(struct outbox *outbox, struct tray *tray)
{
    size_t count = tray->sends.count;
    if (!count)
        return;
    struct blob blob =
        pack_store(tray->sends.items, count, FIELDS_OF(struct send_row), &outbox->buffer);
    post_send(&outbox->job->sends,
              (struct letter){job_task_of(outbox->job, tray->dst), (int32_t)tray->dst,
                              (int32_t)count, outbox->next_place++, blob});
    outbox->waiting -= (int64_t)count;
    tray->sends.count = 0;
}

static void empty_all_trays(struct outbox *outbox)
{
    VEC_EACH (&outbox->trays, tray) {
        empty_tray(outbox, tray);
        VEC_FREE(&tray->sends);
    }
}

static void add_send(struct outbox *outbox, const struct send_row *send)
{
    int64_t count = (int64_t)outbox->trays.count;
    int64_t place = *map_at(&outbox->places, (uint64_t)send->dst, count);
    if (place == count)
        VEC_PUSH(&outbox->trays, (struct tray){.dst = send->dst});
    struct tray *tray = &outbox->trays.items[place];
    VEC_PUSH(&tray->sends, *send);
    if (++outbox->waiting == MAX_WAITING_ROWS)
        empty_all_trays(outbox);
    else if (tray->sends.count == LETTER_ROWS)
        empty_tray(outbox, tray);
}

/* After a send that may or may not have gone, counting cannot pair those of its channel. */
static bool is_doubtful(struct outbox *outbox, const struct send_row *send)
{
    if (send->queue != QUEUE_DOUBTFUL && !outbox->doubtful_channels.count)
        return false;
    uint64_t channel = channel_of(send->dst, send->comm, send->tag, QUEUE_ORDINARY);
    if (send->queue == QUEUE_DOUBTFUL)
        map_at(&outbox->doubtful_channels, channel, 0);
    return map_find(&outbox->doubtful_channels, channel) != NULL;
}

void route_sends(struct job *job, struct rank *rank, struct tape *sends)
{
    struct outbox outbox = {job, route_first_place(rank->number)};
    tape_park(sends);
    for (int64_t i = 0; i < sends->count; i++) {
        struct send_row send = *(const struct send_row *)tape_get(sends, i);
        if (send.queue == QUEUE_VOID)
            continue;
        if (is_doubtful(&outbox, &send))
            send.queue = QUEUE_UNPAIRED;
        add_send(&outbox, &send);
    }
    rank->reaches_end &= !outbox.doubtful_channels.count;
    if (outbox.doubtful_channels.count)
        notes_add(&rank->notes, rank->number,
                  "a send was cancelled and never completed, so it and later ones with its "
                  "destination and tag are left unmatched");
    empty_all_trays(&outbox);
    VEC_FREE(&outbox.trays);
    map_free(&outbox.places);
    map_free(&outbox.doubtful_channels);
    parcel_free(&outbox.buffer);
}

static void receive_letter(void *context, struct letter letter)
{
    struct job *job = context;
    struct rank *rank = job_rank(job, letter.subject);
    if (!rank->source && !rank->inbox.count)
        VEC_PUSH(&job->own, rank);
    VEC_PUSH(&rank->inbox, letter);
}

void route_deliver(struct job *job)
{
    post_deliver(&job->sends, job->team, receive_letter, job);
}
