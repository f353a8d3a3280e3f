/* The one state machine for MPI's operations and requests. It is shown a process's logged calls,
 * and tells its user, through hooks, which operation each of them makes, starts or ends. The rank's
 * filter counts the operations that it drops, and the merge pairs those that were kept; the two fit
 * together only because both follow these rules.
 *
 *             made           started            completed, or withdrawn
 *     (none) -----> inactive -------> active -------------------------> inactive
 *
 * An ordinary operation starts as it is made, and is forgotten once it has ended. A persistent one
 * is started by each MPI_Start, and lasts until MPI_Request_free. A matched probe starts a receive,
 * which the matched receive takes over.
 *
 * Handles are not unique: small sends share one, and MPI reuses one before the call that completed
 * it has returned. So each handle has a queue of requests, and a call claims its own as it begins.
 * Say that thread A's MPI_Wait claims handle 7, and thread B's MPI_Irecv returns 7 again before A
 * has logged its return: A's LOG_DONE still goes to the old request, and the new one stays queued.
 *
 * For each call, in this order: tracker_claim for each handle, tracker_post, tracker_complete for
 * each LOG_DONE (or before the post), and tracker_return. Other threads' calls may come between.
 *
 * This is guest code too, so it never exits. One thread at a time may use a tracker. */
#pragma once

#include "base/list.h"
#include "log/records.h"

/* One call, gathered from its records */

enum { NO_COMM = 0, NO_BYTES = -1 };

enum call_outcome {
    OUTCOME_UNKNOWN, /* its end is not in the log, or not yet */
    OUTCOME_RETURNED,
    OUTCOME_REQUEST, /* returned with a handle */
    OUTCOME_FAILED,
};

struct logged_call {
    enum log_role role;
    int flags;
    struct log_enter_on on;
    struct log_source source; /* of a send-receive */
    struct log_received status;
    bool has_status, has_device_buffer;
    enum call_outcome outcome;
    int64_t bytes, handle;
};

/* Of a LOG_ENTER or a LOG_ENTER_ON. */
static inline struct log_enter_on logged_call_arguments(const struct log_record *record)
{
    if (record->kind == LOG_ENTER_ON)
        return record->enter_on;
    return (struct log_enter_on){record->enter.point, NO_COMM, PEER_NONE, TAG_NONE};
}

static inline void logged_call_begin(struct logged_call *call, enum log_role role, int flags,
                                     struct log_enter_on on)
{
    call->role = role;
    call->flags = flags;
    call->on = on;
    call->source = (struct log_source){PEER_NONE, TAG_NONE};
    call->has_status = call->has_device_buffer = false;
    call->outcome = OUTCOME_UNKNOWN;
    call->bytes = NO_BYTES;
}

/* Takes a detail or the exit. Returns false for any other record, a handle or a LOG_DONE too. */
static inline bool logged_call_take(struct logged_call *call, const struct log_record *record)
{
    switch (record->kind) {
    case LOG_SOURCE:
        call->source = record->source;
        return true;
    case LOG_RECEIVED:
        call->status = record->received;
        call->has_status = true;
        return true;
    case LOG_DEVICE_BUFFER:
        call->has_device_buffer = true;
        return true;
    case LOG_EXIT:
        call->outcome = OUTCOME_RETURNED;
        return true;
    case LOG_EXIT_BYTES:
        call->outcome = OUTCOME_RETURNED;
        call->bytes = record->exit_bytes.bytes;
        return true;
    case LOG_EXIT_REQUEST:
        call->outcome = OUTCOME_REQUEST;
        call->bytes = record->exit_request.bytes;
        call->handle = record->exit_request.handle;
        return true;
    case LOG_EXIT_FAILED: /* a truncated receive fails, and yet takes its message */
        call->outcome = call->has_status ? OUTCOME_RETURNED : OUTCOME_FAILED;
        return true;
    default:
        return false;
    }
}

/* Operations */

/* What a call sets going and the same or a later call completes: a send, a receive, both, a part
 * in a collective, or something that concerns no other rank. Communicators, peers and tags are as
 * they were logged. A user makes this the first member of a struct of its own. */
struct operation {
    enum log_role role; /* of the call that made it */
    int flags;
    bool sends, receives, is_collective;
    bool is_active, is_cancelled;
    bool credits_call; /* the bytes that it receives count as those of the call that started it */
    int64_t comm, peer, tag;  /* the send's, if it also receives */
    struct log_source asked;  /* of its receive */
    struct log_source source; /* the same, with wildcards filled in once a status has come */
    int64_t number;           /* as in LOG_SKIPPED */
    int64_t bytes;            /* that it sends */
};

/* What the call's operation will be, from the records so far. It is inactive, and has no number. */
void operation_describe(struct operation *operation, const struct logged_call *call);

static inline bool operation_is_persistent(const struct operation *operation)
{
    return operation->flags & FLAG_PERSISTENT;
}

/* The tracker */

/* `owner` is that of the thread whose call does it. Hooks must not call the tracker. */
struct tracker_hooks {
    void (*made)(void *owner, struct operation *operation);

    /* It takes its turn in the order of its channel's sends, receives or collectives. */
    void (*started)(void *owner, struct operation *operation);

    /* This call goes on with the receive that a matched probe started. */
    void (*taken_over)(void *owner, struct operation *operation);

    /* A status has come for its receive. `before` is what its source was until now. */
    void (*received)(void *owner, struct operation *operation, struct log_source before,
                     int64_t bytes);

    void (*completed)(void *owner, struct operation *operation);

    /* It was cancelled or it failed, and so gives up its turn. If `send_is_doubtful`, nobody knows
     * whether its send went out. */
    void (*withdrawn)(void *owner, struct operation *operation, bool send_is_doubtful);

    /* For want of memory, or at `max_requests`, an operation could not be followed. */
    void (*lost_track)(void);
};

/* Set the first three, and zero the rest. */
struct tracker {
    const struct tracker_hooks *hooks;
    size_t operation_size; /* of the user's struct */
    size_t max_requests;

    struct handle_entry **buckets;
    size_t bucket_count, entry_count;
    struct list requests; /* struct tracked_request *: all that were allocated, live or spare */
    struct tracked_request *spare;
    bool has_freed_persistent;
};

/* Set the first four, and zero the rest. */
struct tracked_thread {
    void *owner;
    uint32_t stream;
    const struct logged_call *call; /* the one that it is in */
    struct operation *operation;    /* room for that call's own, of the user's size */
    struct list claims;             /* struct tracked_request *, or NULL for an unknown handle */
};

/* Takes the call's next handle: the thread's own oldest request with it, else the oldest. Returns
 * its operation, or NULL. */
struct operation *tracker_claim(struct tracker *tracker, struct tracked_thread *thread,
                                int64_t handle);

/* After a claim that found nothing: supplies a request that was made before tracking began. */
void tracker_adopt(struct tracker *tracker, struct tracked_thread *thread, int64_t handle,
                   const struct operation *operation);

/* The operation of the call's handle number `index`, or NULL. */
struct operation *tracker_claimed(const struct tracked_thread *thread, size_t index);

/* Does what the call does on entry. It needs the call's outcome and bytes, if it has any. */
void tracker_post(struct tracker *tracker, struct tracked_thread *thread);

void tracker_complete(struct tracker *tracker, struct tracked_thread *thread,
                      const struct log_done *done);

/* Does what the call does as it returns, and releases its claims. */
void tracker_return(struct tracker *tracker, struct tracked_thread *thread);

/* Puts back the requests that the thread has claimed, for a call whose end will not be seen. */
void tracker_release(struct tracked_thread *thread);

/* Calls are missing, so the handles may mean anything: drops the requests that are not claimed. The
 * first keeps the persistent ones, inactive, until their handles are given out again. Both return
 * whether one was being cancelled. */
bool tracker_forget(struct tracker *tracker);
bool tracker_forget_all(struct tracker *tracker);

/* The operation of the oldest unclaimed request with this handle, or NULL. */
struct operation *tracker_find(const struct tracker *tracker, int64_t handle);

/* Walks the operations that have a handle. `*place` starts at 0, and NULL is the end. */
struct operation *tracker_next(const struct tracker *tracker, size_t *place);

/* The log ends: settles the cancellations that nobody checked, and frees all. */
void tracker_finish(struct tracker *tracker, void *owner);
