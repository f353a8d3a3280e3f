#include "analysis/model/epochs.h"

#include "analysis/model/members.h"
#include "analysis/model/progress.h"

enum {
    SHORTEST_LOCK_WAIT_NS = 1000,
    BYTES_PER_MEMBER = 10000, /* a message to each member of a window is as slow as so many bytes */
};

/* What the rank at hand has open in one window. */
struct window_state {
    int64_t window;
    struct rows exposure, access; /* places in `all` */
    struct map locks;             /* the same, by target */
    struct map unflushed;         /* bytes, by target */
};

struct epoch_reader {
    struct linker *linker;
    struct timeline *timeline;
    struct epochs epochs;
    int64_t rank, next_epoch, next_touch;
    VEC(struct window_state) windows;
    struct map places; /* in `windows` */
};

static struct window_state *state_of(struct epoch_reader *reader, int64_t window)
{
    size_t place = *map_at(&reader->places, window, (int64_t)reader->windows.count);
    if (place == reader->windows.count)
        VEC_PUSH(&reader->windows, (struct window_state){window});
    return &reader->windows.items[place];
}

/* Returns whether the call opens a lock. */
static bool open_epochs(struct epoch_reader *reader, struct window_state *state, int64_t row)
{
    struct timeline *timeline = reader->timeline;
    struct rows places = {(int64_t)reader->epochs.all.count, (int64_t)reader->epochs.all.count};
    bool locks = false;
    for (int64_t *at = &reader->next_epoch; *at < timeline_rows(timeline, TABLE_EPOCHS) &&
                                            timeline_value(timeline, COL_EPOCHS_MPI, *at) <= row;
         ++*at) {
        struct epoch epoch = {timeline_word(timeline, COL_EPOCHS_KIND, *at),
                              state->window,
                              reader->rank,
                              timeline_value(timeline, COL_EPOCHS_PEER, *at),
                              row,
                              -1,
                              INT64_MAX};
        if (timeline_value(timeline, COL_EPOCHS_MPI, *at) < row || epoch.kind == EPOCH_UNKNOWN)
            continue;
        VEC_PUSH(&reader->epochs.all, epoch);
        places.end++;
        locks = epoch.kind != EPOCH_EXPOSURE && epoch.kind != EPOCH_ACCESS;
        if (locks)
            *map_at(&state->locks, epoch.peer, 0) = places.end - 1;
        else
            *(epoch.kind == EPOCH_EXPOSURE ? &state->exposure : &state->access) = places;
    }
    return locks;
}

/* Of several tests, the last is the one that succeeded. */
static void close_epochs(struct epoch_reader *reader, struct rows places, int64_t row)
{
    for (int64_t i = places.first; i < places.end; i++)
        reader->epochs.all.items[i].closed = row;
}

static void follow_lock(struct epoch_reader *reader, struct window_state *state,
                        struct locking_call call, enum name_action action)
{
    const int64_t *place = map_find(&state->locks, call.target);
    if (!place && !(place = map_find(&state->locks, -1)))
        return;
    struct epoch *lock = &reader->epochs.all.items[call.epoch = *place];
    struct period period = run_period(reader->linker->run, COL_MPI_START, call.row);
    if (period.end_ns - period.start_ns >= SHORTEST_LOCK_WAIT_NS)
        VEC_PUSH(&reader->epochs.locking_calls, call);
    if (action == ACTION_UNLOCK || (action == ACTION_FLUSH && state->unflushed.count))
        lock->held_ns = min64(lock->held_ns, period.end_ns);
    if (action == ACTION_UNLOCK) {
        lock->closed = call.row;
        map_remove(&state->locks, lock->peer);
    }
}

static int64_t unflushed_bytes(const struct window_state *state)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < state->unflushed.capacity; i++)
        bytes += state->unflushed.slots[i].used ? state->unflushed.slots[i].value : 0;
    return bytes;
}

static void suspect_members(struct epoch_reader *reader, struct window_state *state, int64_t row)
{
    struct rank_list members = members_of_comm(reader->linker->run, state->window);
    int64_t bytes = unflushed_bytes(state) + BYTES_PER_MEMBER * (int64_t)members.count;
    VEC_EACH (&members, member)
        progress_suspect(reader->linker, row, *member, bytes, -1, -1);
    VEC_FREE(&members);
}

/* A call without a target of its own concerns those that have operations under way. */
static void suspect_targets(struct epoch_reader *reader, struct window_state *state, int64_t row,
                            int64_t target)
{
    const struct map *unflushed = &state->unflushed;
    int64_t bytes = unflushed_bytes(state);
    progress_suspect(reader->linker, row, target, bytes, -1, -1);
    for (size_t i = 0; target < 0 && i < unflushed->capacity; i++)
        if (unflushed->slots[i].used)
            progress_suspect(reader->linker, row, (int64_t)unflushed->slots[i].key, bytes, -1, -1);
}

static void follow_call(struct epoch_reader *reader, int64_t row)
{
    const struct run *run = reader->linker->run;
    struct timeline *timeline = reader->timeline;
    struct window_state *state = state_of(reader, timeline_value(timeline, COL_MPI_COMM, row));
    int64_t target = timeline_value(timeline, COL_MPI_PEER, row);
    int64_t bytes = timeline_value(timeline, COL_MPI_BYTES, row);
    enum name_action action = timeline_name_facts(timeline, run_point(run, row)->name).action;
    bool locks = open_epochs(reader, state, row);
    bool completes =
        action == ACTION_FLUSH || action == ACTION_UNLOCK || action == ACTION_END_ACCESS;
    if (target >= 0 && bytes >= 0)
        *map_at(&state->unflushed, target, 0) += bytes;

    if (progress_may_matter(run, row) && target < 0 && (locks || action == ACTION_UNLOCK))
        suspect_members(reader, state, row);
    else if (progress_may_matter(run, row) && (target >= 0 || completes))
        suspect_targets(reader, state, row, target);
    if (target >= 0 || locks || completes)
        follow_lock(reader, state, (struct locking_call){row, target}, action);
    if (action == ACTION_END_EXPOSURE)
        close_epochs(reader, state->exposure, row);
    if (action == ACTION_END_ACCESS) {
        close_epochs(reader, state->access, row);
        state->access = (struct rows){0};
    }
    if (completes && target >= 0 && map_find(&state->unflushed, target))
        map_remove(&state->unflushed, target);
    else if (completes && target < 0)
        map_free(&state->unflushed);
}

/* A call that completes an MPI_Rget or its kin is like a flush for that operation's target. */
static void follow_requests(struct epoch_reader *reader, int64_t row)
{
    struct timeline *timeline = reader->timeline;
    const struct run *run = reader->linker->run;
    for (int64_t *at = &reader->next_touch; *at < timeline_rows(timeline, TABLE_TOUCHES) &&
                                            timeline_value(timeline, COL_TOUCHES_MPI, *at) <= row;
         ++*at) {
        int64_t posted = timeline_value(timeline, COL_TOUCHES_POSTED, *at);
        int64_t target = timeline_value(timeline, COL_TOUCHES_PEER, *at);
        if (posted < 0 || target < 0 || run_point(run, posted)->role != ROLE_ONE_SIDED)
            continue;
        struct window_state *state =
            state_of(reader, timeline_value(timeline, COL_MPI_COMM, posted));
        if (progress_may_matter(run, row))
            suspect_targets(reader, state, row, target);
        follow_lock(reader, state, (struct locking_call){row, target}, ACTION_OTHER);
        int64_t *bytes = map_find(&state->unflushed, target);
        if (bytes)
            *bytes = max64(0, *bytes - max64(0, timeline_value(timeline, COL_MPI_BYTES, posted)));
    }
}

static void read_rank(struct epoch_reader *reader)
{
    const struct run *run = reader->linker->run;
    struct rows rows = run->ranks[reader->rank].mpi;
    for (int64_t row = rows.first; row < rows.end; row++) {
        enum log_role role = run_point(run, row)->role;
        if (role == ROLE_ONE_SIDED)
            follow_call(reader, row);
        else if (role == ROLE_BARRIER && reader->windows.count) /* a fence completes all */
            map_free(
                &state_of(reader, timeline_value(reader->timeline, COL_MPI_COMM, row))->unflushed);
        else
            follow_requests(reader, row);
    }
    VEC_EACH (&reader->windows, state) {
        map_free(&state->locks);
        map_free(&state->unflushed);
    }
    VEC_FREE(&reader->windows);
    map_free(&reader->places);
}

struct epochs epochs_read(struct linker *linker)
{
    struct epoch_reader reader = {linker, linker->run->timeline};
    bool any = false;
    VEC_EACH (&linker->run->points, point)
        any |= point->role == ROLE_ONE_SIDED;
    for (; any && reader.rank < linker->run->rank_count; reader.rank++)
        read_rank(&reader);
    return reader.epochs;
}

void epochs_free(struct epochs *epochs)
{
    VEC_FREE(&epochs->all);
    VEC_FREE(&epochs->locking_calls);
}
