#include "merge/match/skips.h"

#include "merge/match/route.h"

enum channel_side { SENDS, RECEIVES };

struct skipped_stretch {
    int64_t first, end;
};

struct skips_channel {
    struct {
        int64_t passed;
        VEC(struct skipped_stretch) skipped;
        size_t next; /* the first of those that the other side has not passed */
    } sides[2];
};

/* A row of either side. */
struct message_end {
    enum channel_side side;
    bool can_pair, is_skipped;
    uint64_t channel;
    int64_t count;
};

static struct message_end end_of_send(int64_t src, const struct send_row *it)
{
    return (struct message_end){SENDS, it->queue >= QUEUE_ORDINARY, it->send == NONE,
                                channel_of(src, it->comm, it->tag, it->queue),
                                it->send == NONE ? it->bytes : 1};
}

static struct message_end end_of_receive(const struct receive_row *it)
{
    return (struct message_end){
        RECEIVES, it->queue >= QUEUE_ORDINARY && it->src != NONE && it->tag != NONE,
        it->recv_post == NONE, channel_of(it->src, it->comm, it->tag, it->queue),
        it->recv_post == NONE ? it->bytes : 1};
}

/* Only channels with skips are followed, since the others may be without number. */
static void add_channel(struct skips *skips, struct message_end end)
{
    int64_t count = (int64_t)skips->channels.count;
    if (end.can_pair && end.is_skipped && *map_at(&skips->places, end.channel, count) == count)
        VEC_PUSH(&skips->channels, (struct skips_channel){0});
}

/* Counts it, and returns its channel; or NULL. */
static struct skips_channel *advance(struct skips *skips, struct message_end end,
                                     struct skipped_stretch *numbers)
{
    const int64_t *place = end.can_pair ? map_find(&skips->places, end.channel) : NULL;
    if (!place)
        return NULL;
    struct skips_channel *channel = &skips->channels.items[*place];
    numbers->first = channel->sides[end.side].passed;
    numbers->end = channel->sides[end.side].passed = time_clamp(numbers->first + end.count);
    return channel;
}

static void add_stretch(struct skips *skips, struct message_end end)
{
    struct skipped_stretch numbers;
    struct skips_channel *channel = advance(skips, end, &numbers);
    if (channel && end.is_skipped)
        VEC_PUSH(&channel->sides[end.side].skipped, numbers);
}

static void visit_ends(struct skips *skips, struct rank *rank,
                       void (*visit)(struct skips *, struct message_end))
{
    VEC(struct send_row) sends = {0};
    struct parcel buffer = {0};
    VEC_EACH (&rank->inbox, letter) {
        sends.count = (size_t)letter->count;
        VEC_RESERVE(&sends, sends.count);
        pack_load(letter->blob, sends.items, sends.count, FIELDS_OF(struct send_row), &buffer);
        VEC_EACH (&sends, send)
            visit(skips, end_of_send(route_source_of(letter), send));
    }
    for (int64_t place = 0; place < rank->receives.count; place++)
        visit(skips, end_of_receive(tape_get(&rank->receives, place)));
    VEC_FREE(&sends);
    parcel_free(&buffer);
}

void skips_find(struct skips *skips, const struct job *job, struct rank *rank)
{
    bool any = rank->source && rank->source->facts.has_skips;
    VEC_EACH (&rank->inbox, letter)
        any |= job->by_number[route_source_of(letter)]->source->facts.has_skips;
    if (!any)
        return;
    visit_ends(skips, rank, add_channel);
    visit_ends(skips, rank, add_stretch);
    VEC_EACH (&skips->channels, channel)
        channel->sides[SENDS].passed = channel->sides[RECEIVES].passed = 0;
}

static bool pass(struct skips *skips, struct message_end end)
{
    struct skipped_stretch numbers;
    struct skips_channel *channel = advance(skips, end, &numbers);
    if (!channel || end.is_skipped)
        return !end.is_skipped;
    const struct skipped_stretch *skipped = channel->sides[!end.side].skipped.items;
    size_t count = channel->sides[!end.side].skipped.count, *next = &channel->sides[!end.side].next;
    while (*next < count && skipped[*next].end <= numbers.first)
        ++*next;
    return *next == count || skipped[*next].first > numbers.first;
}

bool skips_pass_send(struct skips *skips, int64_t src, const struct send_row *send)
{
    return skips->channels.count ? pass(skips, end_of_send(src, send)) : send->send != NONE;
}

bool skips_pass_receive(struct skips *skips, const struct receive_row *receive)
{
    return skips->channels.count ? pass(skips, end_of_receive(receive))
                                 : receive->recv_post != NONE;
}

void skips_free(struct skips *skips)
{
    VEC_EACH (&skips->channels, channel) {
        VEC_FREE(&channel->sides[SENDS].skipped);
        VEC_FREE(&channel->sides[RECEIVES].skipped);
    }
    VEC_FREE(&skips->channels);
    map_free(&skips->places);
}
