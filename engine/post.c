#include "engine/post.h"

/* What all tasks together send in one round, and so the most that one can receive. */
enum { ROUND_BYTES = 64 << 20 };

void post_send(struct post_queue *post, struct letter letter)
{
    VEC_PUSH(&post->by_worker[pool_worker()], letter);
}

static struct parcel exchange_round(struct letters *waiting, struct team team)
{
    struct parcel *outgoing = memory_zeroed((size_t)team.tasks, sizeof *outgoing), buffer = {0};
    for (size_t bytes = 0; waiting->count && bytes < ROUND_BYTES / (size_t)team.tasks;) {
        struct letter *letter = &waiting->items[--waiting->count];
        struct parcel *parcel = &outgoing[letter->task];
        parcel_put(parcel, letter, sizeof *letter);
        parcel_put_sized(parcel, scratch_read(letter->blob, &buffer), letter->blob.size);
        bytes += sizeof *letter + letter->blob.size;
        scratch_drop(&letter->blob);
    }
    struct parcel incoming = team_exchange(outgoing);
    parcel_free(&buffer);
    free(outgoing);
    return incoming;
}

void post_deliver(struct post_queue *post, struct team team,
                  void (*receive)(void *context, struct letter letter), void *context)
{
    struct letters waiting = {0};
    for (size_t worker = 0; worker < POOL_MAX_THREADS; worker++) {
        VEC_EACH (&post->by_worker[worker], letter)
            letter->task == team.task ? receive(context, *letter) : VEC_PUSH(&waiting, *letter);
        VEC_FREE(&post->by_worker[worker]);
    }
    while (team_any(waiting.count > 0)) {
        struct parcel incoming = exchange_round(&waiting, team);
        while (parcel_has_more(&incoming)) {
            struct letter letter;
            size_t size;
            parcel_take(&incoming, &letter, sizeof letter);
            const void *bytes = parcel_take_sized(&incoming, &size);
            letter.blob = scratch_put(bytes, size);
            receive(context, letter);
        }
        parcel_free(&incoming);
    }
    VEC_FREE(&waiting);
}

int letter_compare(const void *a, const void *b)
{
    const struct letter *first = a, *second = b;
    return first->subject != second->subject ? COMPARE(first->subject, second->subject)
                                             : COMPARE(first->place, second->place);
}
