#include "record/filter/ledger.h"

#include <stdlib.h>

#include "base/hash.h"
#include "record/filter/skipped.h"
#include "record/filter/totals.h"
#include "record/filter/window.h"
#include "record/lookup.h"
#include "record/recorder.h"

enum { BUCKET_BITS = 14, MAX_REQUESTS = 1 << 18, MAX_LOOKS = 64 };

struct bucket {
    struct request *first, *last;
};

static struct bucket buckets[1 << BUCKET_BITS];
static struct request *spare;
static int64_t allocated, skips;

/* Counting */

static void count_receive(const struct operation *it, int64_t count)
{
    if (it->receives && it->comm && (it->source.peer >= 0 || it->source.peer == PEER_ANY))
        skipped_add((struct log_skipped){it->pause, SKIPPED_RECEIVES, it->comm, it->source.peer,
                                         it->source.tag, it->number, count});
}

static void count_all(const struct operation *it, int64_t count)
{
    if (it->sends && it->comm && it->peer >= 0)
        skipped_add((struct log_skipped){it->pause, SKIPPED_SENDS, it->comm, it->peer, it->tag,
                                         it->number, count});
    if (it->is_collective && it->comm)
        skipped_add((struct log_skipped){it->pause, SKIPPED_COLLECTIVES, it->comm, PEER_NONE,
                                         TAG_NONE, it->number, count});
    count_receive(it, count);
}

void ledger_skip(struct operation *operation, int64_t pause)
{
    operation->pause = pause;
    count_all(operation, 1);
    skips++;
}

int64_t ledger_skips(void)
{
    return skips;
}

/* A wildcard was counted as such, in case its status never comes. */
void ledger_learn(struct operation *operation, struct log_received status)
{
    struct log_source asked = operation->source;
    if (operation->summed_point)
        totals_add((struct total_key){TOTAL_MPI, operation->summed_point}, 0, 0, status.bytes);
    if (operation->pause == NOT_SKIPPED || (asked.peer != PEER_ANY && asked.tag != TAG_ANY))
        return;
    count_receive(operation, -1);
    operation->source = (struct log_source){asked.peer == PEER_ANY ? status.source : asked.peer,
                                            asked.tag == TAG_ANY ? status.tag : asked.tag};
    count_receive(operation, 1);
    operation->source = asked;
}

void ledger_void(struct operation *operation)
{
    if (operation->pause != NOT_SKIPPED && !operation->is_collective)
        count_all(operation, -1);
}

void ledger_number(struct operation *operation)
{
    static struct lookup made;
    uint64_t key = hash_mix(operation->sends + 2 * operation->receives, (uint64_t)operation->comm);
    if (!operation->is_collective)
        key = hash_mix(hash_mix(key, (uint64_t)operation->peer), (uint64_t)operation->tag);
    operation->number = (int64_t)lookup_find(&made, key) + 1;
    if (!lookup_set(&made, key, (uintptr_t)operation->number))
        ledger_give_up();
}

/* Handles */

void ledger_give_up(void)
{
    static bool warned;
    skipped_lose_all(window_count(INT64_MAX));
    if (!warned)
        recorder_warn("too many requests are outstanding to follow, so the messages of later "
                      "windows stay unmatched, and totals may lack received bytes");
    warned = true;
}

static struct bucket *bucket_of(int64_t handle)
{
    return &buckets[(uint64_t)handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static struct request *allocate(void)
{
    struct request *request = spare;
    if (request)
        spare = request->next;
    else if (allocated < MAX_REQUESTS && (request = malloc(sizeof *request)))
        allocated++;
    return request;
}

void ledger_add(enum handle_kind kind, int64_t handle, uint32_t stream,
                const struct operation *operation)
{
    struct request *request = allocate();
    if (!request) {
        ledger_give_up();
        return;
    }
    struct bucket *bucket = bucket_of(handle);
    *request = (struct request){NULL, kind, stream, handle, *operation};
    *(bucket->first ? &bucket->last->next : &bucket->first) = request;
    bucket->last = request;
}

struct request *ledger_claim(enum handle_kind kind, int64_t handle, uint32_t stream)
{
    struct bucket *bucket = bucket_of(handle);
    struct request *found = NULL, *before_found = NULL, *before = NULL;
    int looks = 0;
    for (struct request *at = bucket->first; at && looks < MAX_LOOKS; before = at, at = at->next) {
        if (at->handle != handle || at->kind != kind)
            continue;
        if (!found || at->stream == stream) {
            found = at;
            before_found = before;
        }
        looks = at->stream == stream ? MAX_LOOKS : looks + 1;
    }
    if (!found)
        return NULL;
    *(before_found ? &before_found->next : &bucket->first) = found->next;
    if (bucket->last == found)
        bucket->last = before_found;
    return found;
}

void ledger_restore(struct request *request)
{
    struct bucket *bucket = bucket_of(request->handle);
    request->next = bucket->first;
    if (!bucket->first)
        bucket->last = request;
    bucket->first = request;
}

void ledger_retire(struct request *request)
{
    request->next = spare;
    spare = request;
}
