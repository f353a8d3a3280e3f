/* A tracker of its own follows the requests that are made in the gap. What only the merge knows,
 * such as where a persistent request sends, is left to it. */
#include "record/filter/lost.h"

#include "log/ticks.h"
#include "operations/tracker.h"
#include "record/filter/known.h"
#include "record/filter/sum_table.h"

enum { MAX_CHANNELS = 4096, MAX_REQUESTS = 1 << 16, MAX_ARGUMENTS = 1024 };

/* A record of the open call, up to its status. */
struct call_argument {
    enum log_kind kind;
    int64_t ticks;
    struct log_enter_on fields; /* the largest */
};

struct lost_calls {
    uint32_t stream;
    int64_t gap_ticks, first_ticks, last_ticks;
    bool is_uncounted;

    bool is_open, began_in_log, has_source_in_log; /* of the call */
    struct logged_call call;
    size_t argument_count; /* it may pass MAX_ARGUMENTS */
    struct call_argument arguments[MAX_ARGUMENTS];

    struct tracker tracker;
    struct tracked_thread thread;
    struct operation operation;
    struct sum_table counts;
};

/* Counting */

static const struct log_source no_channel = {PEER_NONE, TAG_NONE},
                               any_channel = {PEER_ANY, TAG_ANY};

/* Tags without end must leave room for the collectives. */
static void count(struct lost_calls *lost, enum log_lost_kind kind, int64_t comm,
                  struct log_source channel, int64_t change)
{
    bool is_message = kind == LOST_SENDS || kind == LOST_RECEIVES || kind == LOST_OPEN_RECEIVES;
    if (is_message && (comm == NO_COMM || (channel.peer < 0 && channel.peer != PEER_ANY)))
        return;
    union sum_key key = {.skipped = {0, kind, comm, channel.peer, channel.tag}};
    struct keyed_sum *sum = sum_table_at(&lost->counts, &key, (2 - is_message) * MAX_CHANNELS);
    if (!sum && is_message) { /* a count that never comes back to 0 */
        key.skipped = (struct skipped_key){0, kind, comm, PEER_ANY, TAG_ANY, .number = 1};
        sum = sum_table_at(&lost->counts, &key, 2 * MAX_CHANNELS);
        change = 1;
    }
    if (sum)
        sum->count += change;
    else
        lost->is_uncounted = true;
}

static void count_messages(struct lost_calls *lost, const struct operation *it, int64_t change)
{
    if (it->sends)
        count(lost, LOST_SENDS, it->comm, (struct log_source){it->peer, it->tag}, change);
    if (it->receives)
        count(lost, LOST_RECEIVES, it->comm, it->source, change);
}

/* The tracker's hooks */

static bool has_lost_track;

static void pass(void *owner, struct operation *operation)
{
    (void)owner, (void)operation;
}

static void on_started(void *lost, struct operation *operation)
{
    count_messages(lost, operation, 1);
    if (operation->is_collective)
        count(lost, LOST_COLLECTIVES, operation->comm, no_channel, 1);
}

static void on_received(void *lost, struct operation *operation, struct log_source before,
                        int64_t bytes)
{
    (void)bytes;
    if (before.peer == operation->source.peer && before.tag == operation->source.tag)
        return;
    count(lost, LOST_RECEIVES, operation->comm, before, -1);
    count(lost, LOST_RECEIVES, operation->comm, operation->source, 1);
}

static void on_withdrawn(void *lost, struct operation *operation, bool send_is_doubtful)
{
    count_messages(lost, operation, -1);
    if (send_is_doubtful)
        count(lost, LOST_SENDS, operation->comm, any_channel, 1);
}

static void lose_track(void)
{
    has_lost_track = true;
}

static const struct tracker_hooks hooks = {pass, on_started,   pass,      on_received,
                                           pass, on_withdrawn, lose_track};

/* Calls */

static void begin_call(struct lost_calls *lost, const struct log_record *enter)
{
    struct log_enter_on on = logged_call_arguments(enter);
    struct known_point point = known_point(on.point);
    tracker_release(&lost->thread);
    logged_call_begin(&lost->call, point.role, point.flags, on);
    lost->is_open = true;
    lost->began_in_log = false;
    lost->argument_count = 0;
}

static void add_argument(struct lost_calls *lost, const struct log_record *record)
{
    if (lost->argument_count++ >= MAX_ARGUMENTS)
        return;
    struct call_argument *argument = &lost->arguments[lost->argument_count - 1];
    *argument = (struct call_argument){record->kind, record->ticks};
    memcpy(&argument->fields, record->fields, sizeof argument->fields);
}

static void count_starts(struct lost_calls *lost)
{
    lost->is_uncounted |= lost->argument_count > MAX_ARGUMENTS;
    for (size_t i = 0; i < lost->argument_count && !lost->is_uncounted; i++)
        if (lost->arguments[i].kind == LOG_REQUEST)
            count(lost, LOST_STARTS, NO_COMM,
                  (struct log_source){lost->arguments[i].fields.point, TAG_NONE}, 1);
}

/* The merge has given it its turns, but may lack the source of its receive. */
static void end_cut_call(struct lost_calls *lost)
{
    const struct logged_call *call = &lost->call;
    struct log_source status = {call->status.source, call->status.tag};
    if (call->role == ROLE_SENDRECV && !lost->has_source_in_log)
        count(lost, LOST_RECEIVES, call->on.comm, call->has_status ? status : call->source, 1);
    else if (call->has_status)
        count(lost, LOST_STATUS, call->on.comm, status, 1);
}

static void end_call(struct lost_calls *lost)
{
    const struct logged_call *call = &lost->call;
    lost->is_open = false;
    lost->last_ticks = lost->began_in_log ? lost->gap_ticks : lost->arguments->ticks;
    lost->first_ticks = lost->first_ticks ? lost->first_ticks : lost->last_ticks;
    lost->is_uncounted |= (call->flags & FLAG_PERSISTENT) != 0;
    if (call->role == ROLE_START && call->outcome != OUTCOME_FAILED) {
        count_starts(lost);
    } else if (lost->began_in_log) {
        end_cut_call(lost);
    } else {
        tracker_post(&lost->tracker, &lost->thread);
        tracker_return(&lost->tracker, &lost->thread);
    }
}

static void claim(struct lost_calls *lost, int64_t handle)
{
    enum log_role role = lost->call.role;
    if (role != ROLE_START && !tracker_claim(&lost->tracker, &lost->thread, handle) &&
        role == ROLE_CANCEL)
        count(lost, LOST_CANCELS, NO_COMM, no_channel, 1);
}

static bool is_enter(const struct log_record *record)
{
    return record->kind == LOG_ENTER || record->kind == LOG_ENTER_ON;
}

static void take_lost(struct lost_calls *lost, const struct log_record *record)
{
    if (is_enter(record))
        begin_call(lost, record);
    if (!lost->is_open)
        return;
    if (record->kind == LOG_REQUEST || record->kind == LOG_MESSAGE) {
        claim(lost, record->request.handle);
    } else if (record->kind == LOG_DONE) {
        if (!lost->began_in_log)
            tracker_complete(&lost->tracker, &lost->thread, &record->done);
        return;
    } else if (!is_enter(record) && !logged_call_take(&lost->call, record)) {
        return;
    }
    if (lost->call.outcome == OUTCOME_UNKNOWN)
        add_argument(lost, record);
    else
        end_call(lost);
}

/* Only finds the call that the gap begins in. */
static void take_kept(struct lost_calls *lost, const struct log_record *record)
{
    if (is_enter(record))
        begin_call(lost, record);
    else
        logged_call_take(&lost->call, record);
    lost->is_open &= lost->call.outcome == OUTCOME_UNKNOWN;
}

static void read_chunk(struct lost_calls *lost, const uint8_t *records, size_t length,
                       void (*take)(struct lost_calls *, const struct log_record *))
{
    struct log_coder coder = {0};
    struct log_record record = {0};
    const uint8_t *at = records, *end = records + length;
    has_lost_track = false;
    while (at < end && (at = format_get_record(&coder, at, end, &record)))
        if (log_shapes[record.kind].record_class == CLASS_MPI)
            take(lost, &record);
    lost->is_uncounted |= has_lost_track;
}

/* The gap */

struct lost_calls *lost_begin(uint32_t stream, const uint8_t *records, size_t length)
{
    struct lost_calls *lost = calloc(1, sizeof *lost);
    if (!lost)
        return NULL;
    lost->stream = stream;
    lost->gap_ticks = ticks_now();
    lost->tracker = (struct tracker){&hooks, sizeof(struct operation), MAX_REQUESTS};
    lost->thread = (struct tracked_thread){lost, stream, &lost->call, &lost->operation};
    read_chunk(lost, records, length, take_kept);
    lost->began_in_log = true;
    lost->has_source_in_log = lost->call.source.peer != PEER_NONE;
    return lost;
}

void lost_add(struct lost_calls *lost, const uint8_t *records, size_t length)
{
    read_chunk(lost, records, length, take_lost);
}

bool lost_give_back(struct lost_calls *lost, struct stream *stream)
{
    if (!lost->is_open || lost->began_in_log || lost->call.role == ROLE_COMPLETE ||
        lost->argument_count > MAX_ARGUMENTS)
        return false;
    for (const struct call_argument *it = lost->arguments;
         it < lost->arguments + lost->argument_count; it++)
        stream->at = format_put(&stream->coder, stream->at, it->kind, it->ticks, &it->fields);
    stream_commit(stream);
    lost->is_open = false;
    return true;
}

/* The merge will not know these by their handles. */
static void count_open_requests(struct lost_calls *lost)
{
    size_t place = 0;
    for (struct operation *it; (it = tracker_next(&lost->tracker, &place));) {
        if (it->is_active && it->is_cancelled)
            count(lost, it->sends ? LOST_SENDS : LOST_CANCELS, it->comm, any_channel, 1);
        if (it->is_active && it->receives) {
            count(lost, LOST_RECEIVES, it->comm, it->source, -1);
            count(lost, LOST_OPEN_RECEIVES, it->comm, it->source, 1);
        }
        it->is_active = false;
    }
}

void lost_end(struct lost_calls *lost, void (*define)(const struct log_record *record))
{
    if (lost->is_open && lost->call.role != ROLE_COMPLETE)
        end_call(lost);
    count_open_requests(lost);
    tracker_finish(&lost->tracker, lost);

    struct log_record record = {.kind = LOG_LOST, .ticks = lost->gap_ticks};
    record.lost = (struct log_lost){lost->stream, LOST_GAP};
    define(&record);
    record.ticks = lost->first_ticks;
    record.lost = (struct log_lost){lost->stream, LOST_ANYTHING, lost->last_ticks - record.ticks};
    if (lost->is_uncounted)
        define(&record);
    for (int i = 0; i < lost->counts.count && !lost->is_uncounted; i++) {
        const struct keyed_sum *sum = &lost->counts.entries[i];
        const struct skipped_key *key = &sum->key.skipped;
        record.lost =
            (struct log_lost){lost->stream, key->kind, record.lost.duration, key->comm, key->peer,
                              key->tag,     sum->count};
        if (sum->count)
            define(&record);
    }
    free(lost->thread.claims.items);
    free(lost);
}
