#include "merge/match/skips.h"

#include "merge/match/route.h"

enum channel_side { SENDS, RECEIVES };

struct skipped_stretch {
    int64_t first, end;
};

/* Of the last messages of a channel, so many are checked if they are counted from the end. */
enum { MOST_CHECKED = 4096 };

struct checked_send {
    int64_t sent_ns, bytes;
};

struct skips_channel {
    int64_t src;
    struct skips_side {
        int64_t passed;
        VEC(struct skipped_stretch) skipped;
        size_t next; /* the first of those that the other side has not passed */

        bool has_gap, ends_open; /* the latter if its last is a receive that never completed */
        int64_t before_gap, known, lost;
    } sides[2];
    bool is_counted_back;
    int64_t total, checked;
    struct checked_send *last_sends;
};

/* A row of either side. */
struct message_end {
    enum channel_side side;
    bool can_pair, is_skipped;
    uint64_t channel;
    int64_t count;          /* NONE for a gap */
    int64_t src, ns, bytes; /* ns is NONE unless it was seen to start a send or end a receive */
};

static struct message_end end_of_send(int64_t src, const struct send_row *it)
{
    return (struct message_end){SENDS,
                                it->queue >= QUEUE_ORDINARY,
                                it->send == NONE,
                                channel_of(src, it->comm, it->tag, it->queue),
                                it->send == NONE ? it->bytes : 1,
                                src,
                                it->send == NONE ? NONE : it->sent_ns,
                                it->bytes};
}

static struct message_end end_of_receive(const struct receive_row *it)
{
    return (struct message_end){RECEIVES,
                                it->queue >= QUEUE_ORDINARY && it->src != NONE && it->tag != NONE,
                                it->recv_post == NONE,
                                channel_of(it->src, it->comm, it->tag, it->queue),
                                it->recv_post == NONE ? it->bytes : 1,
                                it->src,
                                it->recv == NONE ? NONE : it->received_ns,
                                it->bytes};
}

/* Only channels with skips are followed, since the others may be without number. */
static void add_channel(struct skips *skips, struct message_end end)
{
    int64_t count = (int64_t)skips->channels.count;
    if (end.can_pair && end.is_skipped && *map_at(&skips->places, end.channel, count) == count)
        VEC_PUSH(&skips->channels, (struct skips_channel){end.src});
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
    int64_t count = end.count == NONE ? channel->sides[end.side].lost : end.count;
    numbers->end = channel->sides[end.side].passed = time_clamp(numbers->first + count);
    return channel;
}

static void add_stretch(struct skips *skips, struct message_end end)
{
    struct skipped_stretch numbers;
    struct skips_channel *channel = advance(skips, end, &numbers);
    if (channel && end.is_skipped)
        VEC_PUSH(&channel->sides[end.side].skipped, numbers);
}

/* Leaves the channels at their starts again. */
static void visit_ends(struct skips *skips, void (*visit)(struct skips *, struct message_end))
{
    struct rank *rank = skips->rank;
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
    VEC_EACH (&skips->channels, channel)
        channel->sides[SENDS].passed = channel->sides[RECEIVES].passed = 0;
    VEC_FREE(&sends);
    parcel_free(&buffer);
}

/* Gaps of unknown size
 *
 * By the end of a run a channel has as many receives as sends. Say that it has 100 receives, and 30
 * sends before a gap and 50 after: the gap lost 20. If both sides have a gap, any large total pairs
 * their last messages. A program that leaves a message unreceived makes that pair each receive with
 * too late a send, so the last pairs are checked for order and size. */

static void measure_side(struct skips *skips, struct message_end end)
{
    struct skipped_stretch numbers;
    struct skips_channel *channel = advance(skips, end, &numbers);
    if (!channel)
        return;
    struct skips_side *side = &channel->sides[end.side];
    side->known = numbers.end;
    side->ends_open = !end.is_skipped && end.ns == NONE;
    if (end.count == NONE) {
        side->has_gap = true;
        side->before_gap = numbers.first;
    }
}

static void count_back(const struct skips *skips, struct skips_channel *channel)
{
    struct skips_side *sides = channel->sides;
    const struct rank *sender = skips->job->by_number[channel->src];
    if (!sides[SENDS].has_gap && !sides[RECEIVES].has_gap)
        return;
    channel->total =
        time_clamp((sides[SENDS].has_gap && !sides[RECEIVES].has_gap ? 0 : sides[SENDS].known) +
                   (sides[RECEIVES].has_gap && !sides[SENDS].has_gap ? 0 : sides[RECEIVES].known));
    channel->is_counted_back = sender && sender->reaches_end && skips->rank->reaches_end &&
                               !sides[RECEIVES].ends_open && channel->total < TIME_LIMIT &&
                               channel->total >= max64(sides[SENDS].known, sides[RECEIVES].known);
    if (!channel->is_counted_back)
        return;
    channel->checked = MOST_CHECKED;
    for (struct skips_side *side = sides; side <= sides + RECEIVES; side++) {
        side->lost = channel->total - side->known;
        if (side->has_gap)
            channel->checked = min64(channel->checked, side->known - side->before_gap);
    }
    channel->last_sends =
        memory_resize(NULL, (size_t)channel->checked + 1, sizeof(struct checked_send));
    for (int64_t i = 0; i < channel->checked; i++)
        channel->last_sends[i] = (struct checked_send){NONE, NONE};
}

/* Beyond the error of the clocks, as they are known so far. */
static bool runs_backwards(const struct skips *skips, int64_t src, int64_t sent_ns,
                           int64_t received_ns)
{
    int sender = skips->job->by_number[src]->clock, receiver = skips->rank->clock;
    if (sender == receiver)
        return received_ns < sent_ns;
    const struct clock_map *from = &skips->job->solution->maps[sender],
                           *to = &skips->job->solution->maps[receiver];
    int64_t early_ns = clock_error(from, sent_ns, sent_ns),
            late_ns = clock_error(to, received_ns, received_ns);
    return early_ns >= 0 && late_ns >= 0 &&
           (double)clock_to_reference(from, sent_ns) - (double)clock_to_reference(to, received_ns) >
               (double)early_ns + (double)late_ns;
}

/* All sends come before the first receive. MPICH leaves some statuses empty. */
static void check_end(struct skips *skips, struct message_end end)
{
    struct skipped_stretch numbers;
    struct skips_channel *channel = advance(skips, end, &numbers);
    if (!channel || !channel->is_counted_back || end.ns == NONE ||
        channel->total - numbers.end >= channel->checked)
        return;
    struct checked_send *send = &channel->last_sends[channel->total - numbers.end];
    if (end.side == SENDS) {
        *send = (struct checked_send){end.ns, end.bytes};
    } else if (send->sent_ns != NONE &&
               ((end.bytes > 0 && send->bytes != NONE && end.bytes != send->bytes) ||
                runs_backwards(skips, end.src, send->sent_ns, end.ns))) {
        channel->is_counted_back = false;
        skips->has_refused = true;
    }
}

/* A gap that cannot be sized is taken to be endless. */
static void size_gaps(struct skips *skips)
{
    visit_ends(skips, measure_side);
    VEC_EACH (&skips->channels, channel)
        count_back(skips, channel);
    visit_ends(skips, check_end);
    VEC_EACH (&skips->channels, channel) {
        if (!channel->is_counted_back)
            channel->sides[SENDS].lost = channel->sides[RECEIVES].lost = TIME_LIMIT;
        free(channel->last_sends);
    }
    if (skips->has_refused)
        notes_add(&skips->rank->notes, skips->rank->number,
                  "some messages after a gap do not fit when counted back from the end, and are "
                  "left unmatched; did the program leave a message unreceived?");
}

void skips_find(struct skips *skips, const struct job *job, struct rank *rank)
{
    bool has_skips = rank->source && rank->source->facts.has_skips, has_gaps = rank->has_uncounted;
    VEC_EACH (&rank->inbox, letter) {
        const struct rank *sender = job->by_number[route_source_of(letter)];
        has_skips |= sender->source->facts.has_skips;
        has_gaps |= sender->has_uncounted;
    }
    if (!has_skips && !has_gaps)
        return;
    *skips = (struct skips){job, rank};
    visit_ends(skips, add_channel);
    if (has_gaps)
        size_gaps(skips);
    visit_ends(skips, add_stretch);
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
    return numbers.end < TIME_LIMIT && (*next == count || skipped[*next].first > numbers.first);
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
