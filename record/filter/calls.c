#include "record/filter/calls.h"

#include "record/filter/known.h"
#include "record/filter/skipped.h"
#include "record/filter/totals.h"
#include "record/filter/window.h"

/* While summing, a call that lasts so long is kept, so that a hung job still shows where. */
static const int64_t long_call_ns = 2000000000;

struct held_record {
    enum log_kind kind;
    int64_t ticks, fields[4];
};

_Static_assert(sizeof(struct log_enter_on) <= 4 * sizeof(int64_t) &&
                   sizeof(struct log_done) <= 4 * sizeof(int64_t),
               "a call's largest records fit");

/* Keeping */

static void hold_or_keep(struct lane *lane)
{
    const struct log_record *record = &lane->record;
    if (lane->call.state != CALL_HELD) {
        lane_keep_record(lane);
        return;
    }
    struct held_record *held = list_add(&lane->call.held, sizeof *held);
    if (!held) {
        ledger_give_up();
        return;
    }
    held->kind = record->kind;
    held->ticks = record->ticks;
    memcpy(held->fields, record->fields, sizeof held->fields);
}

static bool starts_operation(const struct operation *operation)
{
    return !operation->is_persistent &&
           (operation->sends || operation->receives || operation->is_collective);
}

/* The merge puts a pause's counts before its kept calls. If another thread's have been counted
 * since this one began, that would be the wrong order: it is then counted too, and kept without its
 * communicator. */
static void keep_held(struct lane *lane)
{
    struct call *call = &lane->call;
    struct held_record *held = call->held.items;
    if (!call->began_in_window && starts_operation(&call->operation) && call->held.count &&
        call->skips_at_start != ledger_skips()) {
        ledger_skip(&call->operation, window_count(call->start_ticks));
        held->fields[1] = 0;
    }
    for (size_t i = 0; i < call->held.count; i++)
        lane_keep(lane, held[i].kind, held[i].ticks, held[i].fields);
    call->state = CALL_KEPT;
}

static bool blocks_into_window(const struct call *call, int64_t ticks)
{
    return !(call->flags & (FLAG_NONBLOCKING | FLAG_PERSISTENT)) && call->role != ROLE_START &&
           window_meets(call->start_ticks, ticks);
}

void calls_catch_up(struct lane *lane, int64_t ticks)
{
    const struct call *call = &lane->call;
    if (call->state == CALL_HELD && blocks_into_window(call, ticks) &&
        (!totals_are_on() || ticks - call->start_ticks > ticks_from_ns(long_call_ns)))
        keep_held(lane);
}

/* Requests */

static struct request **claims_of(const struct call *call)
{
    return call->claims.items;
}

static struct request *claim_persistent(int64_t handle, uint32_t stream)
{
    struct operation operation = {.is_persistent = true, .pause = NOT_SKIPPED};
    if (known_persistent(handle, &operation.receives, &operation.bytes))
        ledger_add(HANDLE_REQUEST, handle, stream, &operation);
    return ledger_claim(HANDLE_REQUEST, handle, stream);
}

static void claim(struct lane *lane, enum handle_kind kind, int64_t handle)
{
    struct call *call = &lane->call;
    struct request **slot = list_add(&call->claims, sizeof(struct request *));
    if (!slot) {
        ledger_give_up();
        return;
    }
    *slot = ledger_claim(kind, handle, lane->stream);
    if (!*slot && call->role == ROLE_START)
        *slot = claim_persistent(handle, lane->stream);
    else if (!*slot)
        call->must_be_kept |= lanes_may_keep_ending();
    else if (call->role == ROLE_REQUEST_FREE || call->role == ROLE_MATCHED_RECV)
        call->must_be_kept |= (*slot)->operation.making_is_kept;
    else if (call->role == ROLE_CANCEL)
        call->must_be_kept |= (*slot)->operation.start_is_kept;
}

static void complete(struct call *call, const struct log_done *done)
{
    struct request **slot = (size_t)done->index < call->claims.count ? &claims_of(call)[done->index]
                                                                     : &(struct request *){NULL};
    if (!*slot)
        return;
    struct operation *operation = &(*slot)->operation;
    if (operation->is_active && done->bytes < 0)
        ledger_void(operation);
    else if (operation->is_active && operation->receives)
        ledger_learn(operation, (struct log_received){done->source, done->tag, done->bytes});
    call->must_be_kept |= operation->start_is_kept;
    operation->is_active = operation->start_is_kept = false;
    if (!operation->is_persistent) {
        ledger_retire(*slot);
        *slot = NULL;
    }
}

static void start(const struct call *call, struct operation *operation)
{
    operation->is_active = true;
    operation->is_cancelled = false;
    operation->start_is_kept = call->state == CALL_KEPT;
    if (call->state == CALL_HELD && !call->began_in_window)
        ledger_skip(operation, window_count(call->start_ticks));
}

/* Returns the bytes of the call, as on its row: those that it sends or, if it only receives, later
 * those that it received. */
static int64_t start_claimed(const struct call *call, bool is_summed)
{
    struct request **claims = claims_of(call);
    bool only_receives = true;
    int64_t bytes = 0;
    for (size_t i = 0; i < call->claims.count; i++)
        only_receives &= !claims[i] || claims[i]->operation.receives;
    for (size_t i = 0; i < call->claims.count; i++) {
        struct operation *operation = claims[i] ? &claims[i]->operation : NULL;
        if (!operation || !operation->is_persistent)
            continue;
        operation->pause = NOT_SKIPPED;
        operation->summed_point = is_summed && only_receives ? call->point : 0;
        start(call, operation);
        bytes += operation->bytes;
    }
    return bytes;
}

/* No status tells whether the cancellation worked. For a receive it nearly always did. */
static void free_request(struct request *request)
{
    struct operation *operation = &request->operation;
    if (operation->is_active && operation->is_cancelled && operation->pause != NOT_SKIPPED) {
        if (operation->sends)
            skipped_lose_tag(operation->pause, operation->tag);
        else
            ledger_void(operation);
    }
    ledger_retire(request);
}

static void release_claims(struct call *call, bool succeeded)
{
    while (call->claims.count) {
        struct request *request = claims_of(call)[--call->claims.count];
        if (!request)
            continue;
        request->operation.is_cancelled |= succeeded && call->role == ROLE_CANCEL;
        if (succeeded && (call->role == ROLE_REQUEST_FREE || call->role == ROLE_MATCHED_RECV))
            free_request(request);
        else
            ledger_restore(request);
    }
}

/* A call's beginning and end */

static bool is_always_kept(const struct call *call)
{
    if (call->flags & FLAG_PERSISTENT)
        return !totals_are_on() && window_may_open_again();
    return call->role == ROLE_INIT || call->role == ROLE_FINALIZE || call->role == ROLE_ABORT;
}

static struct operation operation_of(const struct call *call, struct log_enter_on on)
{
    int64_t role = call->role;
    return (struct operation){.sends = role == ROLE_SEND || role == ROLE_SENDRECV,
                              .receives = role == ROLE_RECV || role == ROLE_SENDRECV ||
                                          role == ROLE_MATCHED_PROBE || role == ROLE_MATCHED_RECV,
                              .is_collective = role >= ROLE_BARRIER && role <= ROLE_COMM_CREATE,
                              .is_persistent = call->flags & FLAG_PERSISTENT,
                              .comm = on.comm,
                              .peer = on.peer,
                              .tag = on.tag,
                              .source = {on.peer, on.tag},
                              .pause = NOT_SKIPPED};
}

static void begin(struct call *call, struct log_enter_on on, int64_t ticks)
{
    release_claims(call, false);
    call->point = on.point;
    known_point(on.point, &call->role, &call->flags);
    call->start_ticks = ticks;
    call->skips_at_start = ledger_skips();
    call->began_in_window = window_decide(ticks);
    call->must_be_kept = call->has_status = false;
    call->has_been_used = true;
    call->has_summed = totals_are_on();
    call->operation = operation_of(call, on);
    call->held.count = 0;
    call->state =
        (call->began_in_window && !totals_are_on()) || is_always_kept(call) ? CALL_KEPT : CALL_HELD;
}

/* Returns the bytes of the call. */
static int64_t finish_operation(struct lane *lane, bool is_summed)
{
    struct call *call = &lane->call;
    struct operation *operation = &call->operation;
    const struct log_record *exit = &lane->record;
    operation->bytes = exit->kind == LOG_EXIT_BYTES     ? exit->exit_bytes.bytes
                       : exit->kind == LOG_EXIT_REQUEST ? exit->exit_request.bytes
                                                        : 0;
    operation->making_is_kept = call->state == CALL_KEPT;
    bool only_receives = call->role == ROLE_RECV || call->role == ROLE_MATCHED_RECV ||
                         (call->role == ROLE_SENDRECV && operation->peer == PEER_NULL);
    if (is_summed && only_receives)
        operation->summed_point = call->point;
    if (!operation->is_persistent)
        start(call, operation);
    else if (operation->is_collective || (call->flags & FLAG_PARTITIONED))
        ledger_number(operation);
    if (call->has_status)
        ledger_learn(operation, call->status);
    if (exit->kind == LOG_EXIT_REQUEST)
        ledger_add(call->role == ROLE_MATCHED_PROBE ? HANDLE_MESSAGE : HANDLE_REQUEST,
                   exit->exit_request.handle, lane->stream, operation);
    return operation->is_persistent ? 0 : operation->bytes;
}

static void end(struct lane *lane)
{
    struct call *call = &lane->call;
    int64_t end_ticks = lane->record.ticks, bytes = 0;
    bool succeeded = lane->record.kind != LOG_EXIT_FAILED || call->has_status;
    if (call->state == CALL_HELD &&
        (call->must_be_kept || (!totals_are_on() && blocks_into_window(call, end_ticks))))
        keep_held(lane);
    bool is_summed =
        call->state == CALL_HELD && totals_are_on() && window_meets(call->start_ticks, end_ticks);
    if (succeeded && call->role == ROLE_START)
        bytes = start_claimed(call, is_summed);
    else if (succeeded && (call->role < ROLE_START || call->role > ROLE_CANCEL))
        bytes = finish_operation(lane, is_summed);
    else if (!succeeded)
        ledger_void(&call->operation);
    if (is_summed)
        totals_add_event((struct total_key){TOTAL_MPI, call->point}, call->start_ticks, end_ticks,
                         bytes);
    release_claims(call, succeeded);
}

/* Runs of polls */

/* A run is logged again and again while it lasts, so only its growth is added. */
static void sum_polls(struct call *call, const struct log_polls *run, bool goes_on)
{
    struct log_polls spare = {0}, *slot = &spare;
    for (struct log_polls *at = call->summed_runs; at < call->summed_runs + POLLS_MAX_RUNS; at++)
        if (at->point == run->point || (!at->point && slot == &spare))
            slot = at;
    if (slot->point != run->point || slot->start_ticks != run->start_ticks)
        *slot = (struct log_polls){0};
    totals_add((struct total_key){TOTAL_MPI, run->point}, run->calls - slot->calls,
               run->inside - slot->inside, 0);
    *slot = goes_on ? *run : (struct log_polls){0};
}

static void take_polls(struct lane *lane)
{
    const struct log_polls *run = &lane->record.polls;
    if (!window_meets(run->start_ticks, run->start_ticks + run->duration))
        return;
    if (run->start_ticks < totals_start_ticks() && !lane->call.has_summed)
        lane_keep_record(lane);
    else
        sum_polls(&lane->call, run, lane->is_provisional);
}

/* Records */

static void take_detail(struct lane *lane)
{
    const struct log_record *record = &lane->record;
    struct call *call = &lane->call;
    if (record->kind == LOG_SOURCE) {
        call->operation.source = record->source;
    } else if (record->kind == LOG_REQUEST || record->kind == LOG_MESSAGE) {
        claim(lane, record->kind == LOG_REQUEST ? HANDLE_REQUEST : HANDLE_MESSAGE,
              record->request.handle);
    } else if (record->kind == LOG_RECEIVED) {
        call->status = record->received;
        call->has_status = true;
    } else if (record->kind == LOG_DONE) {
        complete(call, &record->done);
    }
}

void calls_take(struct lane *lane)
{
    const struct log_record *record = &lane->record;
    struct call *call = &lane->call;
    if (record->kind == LOG_POLLS) {
        take_polls(lane);
        return;
    }
    if (record->kind == LOG_ENTER_ON)
        begin(call, record->enter_on, record->ticks);
    else if (record->kind == LOG_ENTER)
        begin(call, (struct log_enter_on){record->enter.point, 0, PEER_NONE, TAG_NONE},
              record->ticks);
    if (call->state == CALL_NONE)
        return;
    hold_or_keep(lane);
    bool is_exit = record->kind >= LOG_EXIT;
    if (call->state != CALL_UNSEEN)
        (is_exit ? end : take_detail)(lane);
    if (is_exit)
        call->state = CALL_NONE;
}

void calls_take_gap(struct lane *lane)
{
    if (lane->call.has_been_used)
        skipped_lose_all(window_count(lane->call.start_ticks));
    release_claims(&lane->call, false);
    lane->call.state = CALL_NONE;
}
