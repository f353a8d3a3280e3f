#include "merge/scan/gpu_owners.h"

#include "log/own_names.h"
#include "merge/scan/gpu_stream.h"

/* Who has been seen to use a stream, or to make calls of a name. */
enum { BY_MPI = 1, BY_PROGRAM = 2 };

/* What one call did: it launched work into a stream, or ordered it. */
struct stream_use {
    int64_t context, stream; /* NONE if it named none */
};

struct owner_search {
    struct scan *scan;
    struct tape *calls, *syncs;
    int64_t next_sync, next_work[2];
    struct map stream_users, name_users;
    struct map event_places; /* in `event_streams` */
    VEC(struct stream_use) event_streams;
    int last_owner; /* of the stream that was used last */
};

bool gpu_track_is_mpis(const struct scan *scan, const struct map *names, int64_t id)
{
    const int64_t *name = map_find(names, (uint64_t)id);
    return name && strcmp(catalog_text(&scan->job->catalog, *name), TRACK_OF_MPI) == 0;
}

/* An event stands for the stream in which it was last recorded. */
static struct stream_use use_of_sync(struct owner_search *search, const struct log_cuda_sync *sync)
{
    struct stream_use use = {sync->context, sync->stream};
    if (sync->kind != SYNC_EVENT_RECORD && sync->kind != SYNC_EVENT)
        return use;
    size_t place =
        *map_at(&search->event_places, (uint64_t)sync->event, (int64_t)search->event_streams.count);
    if (place == search->event_streams.count)
        VEC_PUSH(&search->event_streams, (struct stream_use){NONE, NONE});
    if (sync->kind == SYNC_EVENT_RECORD)
        search->event_streams.items[place] = use;
    return search->event_streams.items[place];
}

/* Pass the calls in order. A run of failed queries has the correlation of its success. */
static struct stream_use use_of(struct owner_search *search, int64_t correlation)
{
    struct stream_use use = {NONE, NONE};
    for (; search->next_sync < search->syncs->count; search->next_sync++) {
        const struct log_cuda_sync *sync = tape_get(search->syncs, search->next_sync);
        if (sync->correlation > correlation)
            break;
        use = use_of_sync(search, sync);
        if (sync->correlation == correlation)
            break;
        use = (struct stream_use){NONE, NONE};
    }
    for (int copies = 0; copies < 2; copies++) {
        struct tape *tape = &search->scan->tables[copies ? TABLE_MEMCPYS : TABLE_KERNELS];
        for (int64_t *next = &search->next_work[copies]; *next < tape->count; ++*next) {
            const struct work_row *work = tape_get(tape, *next);
            if (work->correlation == correlation)
                use = (struct stream_use){work->context, work->stream};
            if (work->correlation >= correlation)
                break;
        }
    }
    return use;
}

static void visit_calls(struct owner_search *search,
                        void (*visit)(struct owner_search *search, struct located_call call,
                                      struct stream_use use))
{
    search->next_sync = search->next_work[0] = search->next_work[1] = 0;
    map_free(&search->event_places);
    search->event_streams.count = 0;
    for (int64_t i = 0; i < search->calls->count; i++) {
        struct located_call call = *(const struct located_call *)tape_get(search->calls, i);
        visit(search, call,
              call.correlation > 0 ? use_of(search, call.correlation)
                                   : (struct stream_use){NONE, NONE});
    }
}

static int64_t *users_of(struct owner_search *search, struct stream_use use)
{
    return map_at(&search->stream_users, gpu_stream_key(use.context, use.stream), 0);
}

/* The calls outside folded polls, whose owners are known. */
static void learn_streams(struct owner_search *search, struct located_call call,
                          struct stream_use use)
{
    const struct cuda_row *row = tape_get(&search->scan->tables[TABLE_CUDA], call.row);
    if (call.polls != NONE)
        return;
    int owner = row->mpi == NONE ? BY_PROGRAM : BY_MPI;
    *map_at(&search->name_users, (uint64_t)row->name, 0) |= owner;
    if (use.stream != NONE)
        *users_of(search, use) |= owner;
}

static int owner_of(struct owner_search *search, struct stream_use use)
{
    const struct scan *scan = search->scan;
    int64_t users = *users_of(search, use); /* MPI may have made the context's default stream */
    bool is_named = !users && gpu_track_is_mpis(scan, &scan->definitions->stream_names, use.stream);
    return users == BY_MPI || is_named ? BY_MPI : BY_PROGRAM;
}

static void learn_names(struct owner_search *search, struct located_call call,
                        struct stream_use use)
{
    const struct cuda_row *row = tape_get(&search->scan->tables[TABLE_CUDA], call.row);
    if (call.polls != NONE && use.stream != NONE)
        *map_at(&search->name_users, (uint64_t)row->name, 0) |= owner_of(search, use);
}

/* A call that names no stream, such as a failed query, goes by who makes calls of its name. If both
 * do, it is about the latest work. */
static void give_owner(struct owner_search *search, struct located_call call, struct stream_use use)
{
    if (use.stream != NONE)
        search->last_owner = owner_of(search, use);
    if (call.polls == NONE)
        return;
    struct cuda_row *row = tape_edit(&search->scan->tables[TABLE_CUDA], call.row);
    int64_t users = *map_at(&search->name_users, (uint64_t)row->name, 0);
    bool goes_by_stream =
        use.stream != NONE || users == (BY_MPI | BY_PROGRAM) || (!users && row->calls > 1);
    if ((goes_by_stream ? search->last_owner : users) == BY_MPI)
        row->mpi = call.polls;
}

static int compare_syncs(const void *a, const void *b)
{
    return COMPARE(((const struct log_cuda_sync *)a)->correlation,
                   ((const struct log_cuda_sync *)b)->correlation);
}

void gpu_find_owners(struct scan *scan, struct tape *calls, struct tape *syncs)
{
    struct owner_search search = {scan, calls, syncs};
    tape_sort(syncs, compare_syncs);
    visit_calls(&search, learn_streams);
    visit_calls(&search, learn_names);
    visit_calls(&search, give_owner);
    map_free(&search.stream_users);
    map_free(&search.name_users);
    map_free(&search.event_places);
    VEC_FREE(&search.event_streams);
}
