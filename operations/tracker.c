#include "operations/tracker.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

#include "base/hash.h"

/* How far down a shared handle's queue a thread looks for a request of its own. */
enum { MAX_LOOKS = 64 };

/* Entries without requests are kept while they are few, since their handles come again. */
enum { MAX_IDLE_ENTRIES = 4096 };

enum { FIRST_BUCKETS = 64 };

/* MPICH numbers requests and messages from one pool. A channel's key is a hash. */
enum entry_kind { ENTRY_REQUEST, ENTRY_MESSAGE, ENTRY_CHANNEL };

struct handle_entry {
    struct handle_entry *next; /* in its bucket */
    enum entry_kind kind;
    uint64_t key;
    int64_t count; /* of live requests, claimed or not; for a channel, of all that were made */
    struct tracked_request *first, *last; /* those not claimed, oldest first */
};

struct tracked_request {
    struct tracked_request *next; /* in its queue, or among the spare ones */
    struct handle_entry *entry;   /* NULL if it is spare */
    uint32_t stream;
    bool is_claimed;
    bool may_be_freed; /* in a gap */
    alignas(max_align_t) char operation[];
};

/* The table of handles */

static struct handle_entry **bucket_of(const struct tracker *tracker, uint64_t key)
{
    size_t hash = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &tracker->buckets[hash & (tracker->bucket_count - 1)];
}

static void link_entry(struct tracker *tracker, struct handle_entry *entry)
{
    struct handle_entry **bucket = bucket_of(tracker, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

/* Without memory the chains only get longer. */
static void add_buckets(struct tracker *tracker)
{
    struct handle_entry **old = tracker->buckets;
    size_t old_count = tracker->bucket_count, count = old_count ? 2 * old_count : FIRST_BUCKETS;
    struct handle_entry **buckets = calloc(count, sizeof(struct handle_entry *));
    if (!buckets)
        return;
    tracker->buckets = buckets;
    tracker->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct handle_entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(tracker, entry);
        }
    }
    free(old);
}

static struct handle_entry *find_entry(const struct tracker *tracker, enum entry_kind kind,
                                       uint64_t key)
{
    struct handle_entry *entry = tracker->buckets ? *bucket_of(tracker, key) : NULL;
    while (entry && (entry->key != key || entry->kind != kind))
        entry = entry->next;
    return entry;
}

/* NULL without memory. */
static struct handle_entry *find_or_add_entry(struct tracker *tracker, enum entry_kind kind,
                                              uint64_t key)
{
    struct handle_entry *entry = find_entry(tracker, kind, key);
    if (entry)
        return entry;
    if (2 * tracker->entry_count >= tracker->bucket_count)
        add_buckets(tracker);
    if (!tracker->buckets || !(entry = malloc(sizeof *entry)))
        return NULL;
    *entry = (struct handle_entry){.kind = kind, .key = key};
    link_entry(tracker, entry);
    tracker->entry_count++;
    return entry;
}

static void remove_entry(struct tracker *tracker, struct handle_entry *entry)
{
    struct handle_entry **link = bucket_of(tracker, entry->key);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    tracker->entry_count--;
    free(entry);
}

/* Requests */

static struct tracked_request **requests_in(const struct list *list)
{
    return list->items;
}

static struct operation *operation_of(struct tracked_request *request)
{
    return request ? (struct operation *)request->operation : NULL;
}

static void add_spare(struct tracker *tracker)
{
    if (tracker->requests.count >= tracker->max_requests)
        return;
    struct tracked_request *request = calloc(1, sizeof *request + tracker->operation_size);
    struct tracked_request **slot =
        request ? list_add(&tracker->requests, sizeof(struct tracked_request *)) : NULL;
    if (slot)
        tracker->spare = *slot = request;
    else
        free(request);
}

/* The new request is claimed. NULL if there is no room for it. */
static struct tracked_request *add_request(struct tracker *tracker, enum entry_kind kind,
                                           int64_t handle, uint32_t stream,
                                           const struct operation *operation)
{
    if (!tracker->spare)
        add_spare(tracker);
    struct tracked_request *request = tracker->spare;
    struct handle_entry *entry =
        request ? find_or_add_entry(tracker, kind, (uint64_t)handle) : NULL;
    if (!entry) {
        tracker->hooks->lost_track();
        return NULL;
    }
    tracker->spare = request->next;
    *request = (struct tracked_request){.entry = entry, .stream = stream, .is_claimed = true};
    memcpy(request->operation, operation, tracker->operation_size);
    entry->count++;
    return request;
}

/* It must be in no queue. */
static void retire(struct tracker *tracker, struct tracked_request *request)
{
    if (!--request->entry->count && tracker->entry_count > MAX_IDLE_ENTRIES)
        remove_entry(tracker, request->entry);
    request->entry = NULL;
    request->next = tracker->spare;
    tracker->spare = request;
}

static void queue_last(struct tracked_request *request)
{
    struct handle_entry *entry = request->entry;
    *(entry->first ? &entry->last->next : &entry->first) = request;
    entry->last = request;
    request->is_claimed = false;
}

static void queue_first(struct tracked_request *request)
{
    struct handle_entry *entry = request->entry;
    if (!entry->first)
        entry->last = request;
    request->next = entry->first;
    entry->first = request;
    request->is_claimed = false;
}

/* The request before the stream's own oldest, or NULL to claim the first. */
static struct tracked_request *find_predecessor(const struct handle_entry *entry, uint32_t stream)
{
    struct tracked_request *before = NULL, *request = entry->first;
    for (int looks = 0; request && looks < MAX_LOOKS; looks++) {
        if (request->stream == stream)
            return before;
        before = request;
        request = request->next;
    }
    return NULL;
}

static struct tracked_request *dequeue(struct handle_entry *entry, uint32_t stream)
{
    struct tracked_request *before = find_predecessor(entry, stream);
    struct tracked_request **link = before ? &before->next : &entry->first, *request = *link;
    *link = request->next;
    if (entry->last == request)
        entry->last = before;
    request->is_claimed = true;
    return request;
}

/* Claims */

struct operation *tracker_claim(struct tracker *tracker, struct tracked_thread *thread,
                                int64_t handle)
{
    struct tracked_request **claim = list_add(&thread->claims, sizeof(struct tracked_request *));
    if (!claim) {
        tracker->hooks->lost_track();
        return NULL;
    }
    enum entry_kind kind = thread->call->role == ROLE_MATCHED_RECV ? ENTRY_MESSAGE : ENTRY_REQUEST;
    struct handle_entry *entry = find_entry(tracker, kind, (uint64_t)handle);
    *claim = entry && entry->first ? dequeue(entry, thread->stream) : NULL;
    return operation_of(*claim);
}

void tracker_adopt(struct tracker *tracker, struct tracked_thread *thread, int64_t handle,
                   const struct operation *operation)
{
    size_t count = thread->claims.count;
    if (count && !tracker_claimed(thread, count - 1))
        requests_in(&thread->claims)[count - 1] =
            add_request(tracker, ENTRY_REQUEST, handle, thread->stream, operation);
}

struct operation *tracker_claimed(const struct tracked_thread *thread, size_t index)
{
    return index < thread->claims.count ? operation_of(requests_in(&thread->claims)[index]) : NULL;
}

static void retire_claim(struct tracker *tracker, struct tracked_thread *thread, size_t index)
{
    retire(tracker, requests_in(&thread->claims)[index]);
    requests_in(&thread->claims)[index] = NULL;
}

void tracker_release(struct tracked_thread *thread)
{
    while (thread->claims.count) {
        struct tracked_request *request = requests_in(&thread->claims)[--thread->claims.count];
        if (request)
            queue_first(request);
    }
}

/* An operation's steps */

void operation_describe(struct operation *operation, const struct logged_call *call)
{
    struct log_source to = {call->on.peer, call->on.tag};
    struct log_source from = call->role == ROLE_SENDRECV ? call->source : to;
    operation->role = call->role;
    operation->flags = call->flags;
    operation->sends = log_role_has(call->role, ROLE_SENDS);
    operation->receives = log_role_has(call->role, ROLE_RECEIVES | ROLE_DELIVERS);
    operation->is_collective = log_role_has(call->role, ROLE_IS_COLLECTIVE);
    if (call->role == ROLE_SENDRECV && to.peer == PEER_NULL) { /* at the edge of a grid */
        operation->sends = false;
        to = from;
    }
    operation->is_active = operation->is_cancelled = false;
    operation->credits_call = log_role_has(call->role, ROLE_DELIVERS) && !operation->sends;
    operation->comm = call->on.comm;
    operation->peer = to.peer;
    operation->tag = to.tag;
    operation->asked = operation->source = from;
    operation->number = 0;
    operation->bytes = operation->receives && !operation->sends ? NO_BYTES : call->bytes;
}

/* Ranks may start persistent collectives and partitioned requests in different orders, but must
 * make them in the same. So they pair by a number that counts the makings. */
static void assign_number(struct tracker *tracker, struct operation *operation)
{
    uint64_t channel = hash_mix(operation->is_collective, (uint64_t)operation->comm);
    if (!operation->is_collective) {
        channel = hash_mix(channel, operation->sends);
        channel = hash_mix(hash_mix(channel, (uint64_t)operation->peer), (uint64_t)operation->tag);
    }
    struct handle_entry *entry = find_or_add_entry(tracker, ENTRY_CHANNEL, channel);
    if (entry)
        operation->number = ++entry->count;
    else
        tracker->hooks->lost_track();
}

static void start(const struct tracker *tracker, void *owner, struct operation *operation)
{
    operation->is_active = true;
    operation->is_cancelled = false;
    operation->source = operation->asked;
    tracker->hooks->started(owner, operation);
}

/* Only wildcards are taken from the status: MPICH leaves it empty for some requests. */
static void take_status(const struct tracker *tracker, void *owner, struct operation *operation,
                        struct log_received status)
{
    struct log_source before = operation->source;
    if (!operation->receives)
        return;
    if (before.peer == PEER_ANY)
        operation->source.peer = status.source;
    if (before.tag == TAG_ANY)
        operation->source.tag = status.tag;
    tracker->hooks->received(owner, operation, before, status.bytes);
}

static void complete(const struct tracker *tracker, void *owner, struct operation *operation)
{
    operation->is_active = false;
    tracker->hooks->completed(owner, operation);
}

static void withdraw(const struct tracker *tracker, void *owner, struct operation *operation,
                     bool send_is_doubtful)
{
    operation->is_active = false;
    tracker->hooks->withdrawn(owner, operation, send_is_doubtful);
}

/* Its completion will never be seen, so no status tells whether a cancellation worked. That of a
 * receive nearly always does; that of a send depends on the MPI and on the moment. */
static void abandon(const struct tracker *tracker, void *owner, struct operation *operation)
{
    if (operation->is_active && operation->is_cancelled)
        withdraw(tracker, owner, operation, operation->sends);
}

/* A call's steps */

static void start_claimed(const struct tracker *tracker, const struct tracked_thread *thread)
{
    bool only_receives = true;
    for (size_t i = 0; i < thread->claims.count; i++) {
        const struct operation *operation = tracker_claimed(thread, i);
        only_receives &= !operation || operation->receives;
    }
    for (size_t i = 0; i < thread->claims.count; i++) {
        struct operation *operation = tracker_claimed(thread, i);
        if (!operation || !operation_is_persistent(operation))
            continue;
        operation->credits_call = only_receives;
        start(tracker, thread->owner, operation);
    }
}

static void cancel_or_free_claimed(struct tracker *tracker, struct tracked_thread *thread)
{
    for (size_t i = 0; i < thread->claims.count; i++) {
        struct operation *operation = tracker_claimed(thread, i);
        if (operation && thread->call->role == ROLE_CANCEL) {
            operation->is_cancelled = true;
        } else if (operation) {
            tracker->has_freed_persistent |= operation_is_persistent(operation);
            abandon(tracker, thread->owner, operation);
            retire_claim(tracker, thread, i);
        }
    }
}

static void take_over_message(struct tracker *tracker, struct tracked_thread *thread)
{
    memcpy(thread->operation, tracker_claimed(thread, 0), tracker->operation_size);
    retire_claim(tracker, thread, 0);
    thread->operation->credits_call = true;
    tracker->hooks->taken_over(thread->owner, thread->operation);
}

static void make_operation(struct tracker *tracker, const struct tracked_thread *thread)
{
    struct operation *operation = thread->operation;
    operation_describe(operation, thread->call);
    tracker->hooks->made(thread->owner, operation);
    if (thread->call->outcome == OUTCOME_FAILED)
        return;
    if (!operation_is_persistent(operation))
        start(tracker, thread->owner, operation);
    else if (operation->is_collective || (operation->flags & FLAG_PARTITIONED))
        assign_number(tracker, operation);
}

__attribute__((flatten)) void tracker_post(struct tracker *tracker, struct tracked_thread *thread)
{
    const struct logged_call *call = thread->call;
    if (call->role == ROLE_COMPLETE)
        return; /* it holds its claims until it returns */
    if (call->role == ROLE_MATCHED_RECV && tracker_claimed(thread, 0))
        take_over_message(tracker, thread);
    else if (!log_role_has(call->role, ROLE_ON_REQUESTS))
        make_operation(tracker, thread);
    else if (call->outcome != OUTCOME_FAILED && call->role == ROLE_START)
        start_claimed(tracker, thread);
    else if (call->outcome != OUTCOME_FAILED)
        cancel_or_free_claimed(tracker, thread);
    tracker_release(thread);
}

void tracker_complete(struct tracker *tracker, struct tracked_thread *thread,
                      const struct log_done *done)
{
    struct operation *operation = tracker_claimed(thread, (size_t)done->index);
    if (!operation || thread->call->role != ROLE_COMPLETE)
        return;
    if (operation->is_active && done->bytes < 0) {
        withdraw(tracker, thread->owner, operation, false);
    } else if (operation->is_active) {
        take_status(tracker, thread->owner, operation,
                    (struct log_received){done->source, done->tag, done->bytes});
        complete(tracker, thread->owner, operation);
    }
    if (!operation_is_persistent(operation))
        retire_claim(tracker, thread, (size_t)done->index);
}

static void give_handle(struct tracker *tracker, const struct tracked_thread *thread)
{
    const struct logged_call *call = thread->call;
    enum entry_kind kind = call->role == ROLE_MATCHED_PROBE ? ENTRY_MESSAGE : ENTRY_REQUEST;
    struct tracked_request *request =
        add_request(tracker, kind, call->handle, thread->stream, thread->operation);
    struct tracked_request *older = request ? request->entry->first : NULL;
    if (older && older->may_be_freed)
        retire(tracker, dequeue(request->entry, older->stream));
    if (request)
        queue_last(request);
}

__attribute__((flatten)) void tracker_return(struct tracker *tracker, struct tracked_thread *thread)
{
    const struct logged_call *call = thread->call;
    if (log_role_has(call->role, ROLE_ON_REQUESTS)) {
        tracker_release(thread);
        return;
    }
    if (call->has_status && thread->operation->is_active)
        take_status(tracker, thread->owner, thread->operation, call->status);
    if (call->outcome == OUTCOME_REQUEST)
        give_handle(tracker, thread);
    else if (call->outcome == OUTCOME_RETURNED && thread->operation->is_active)
        complete(tracker, thread->owner, thread->operation);
}

/* All requests */

static bool forget(struct tracker *tracker, bool keeps_persistent)
{
    bool was_cancelling = false;
    for (size_t i = 0; i < tracker->requests.count; i++) {
        const struct tracked_request *request = requests_in(&tracker->requests)[i];
        if (request->entry)
            request->entry->first = NULL;
    }
    for (size_t i = 0; i < tracker->requests.count; i++) {
        struct tracked_request *request = requests_in(&tracker->requests)[i];
        struct operation *operation = operation_of(request);
        if (!request->entry || request->is_claimed)
            continue;
        was_cancelling |= operation->is_active && operation->is_cancelled;
        operation->is_active = false;
        request->may_be_freed = true;
        if (keeps_persistent && operation_is_persistent(operation))
            queue_first(request);
        else
            retire(tracker, request);
    }
    return was_cancelling;
}

bool tracker_forget(struct tracker *tracker)
{
    return forget(tracker, true);
}

bool tracker_forget_all(struct tracker *tracker)
{
    return forget(tracker, false);
}

struct operation *tracker_find(const struct tracker *tracker, int64_t handle)
{
    const struct handle_entry *entry = find_entry(tracker, ENTRY_REQUEST, (uint64_t)handle);
    return entry ? operation_of(entry->first) : NULL;
}

struct operation *tracker_next(const struct tracker *tracker, size_t *place)
{
    while (*place < tracker->requests.count) {
        struct tracked_request *request = requests_in(&tracker->requests)[(*place)++];
        if (request->entry)
            return operation_of(request);
    }
    return NULL;
}

void tracker_finish(struct tracker *tracker, void *owner)
{
    for (size_t i = 0; i < tracker->requests.count; i++) {
        struct tracked_request *request = requests_in(&tracker->requests)[i];
        if (request->entry)
            abandon(tracker, owner, operation_of(request));
        free(request);
    }
    for (size_t i = 0; i < tracker->bucket_count; i++) {
        for (struct handle_entry *entry = tracker->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    }
    free(tracker->requests.items);
    free(tracker->buckets);
}
