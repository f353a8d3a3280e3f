/* The NCCL collectives that hold up a hung job. A kernel that never ends leaves no record, so this
 * goes by the calls: a member has not made the one that the others made, or made another.
 * A communicator's operations are numbered in the order of its collectives. */
#include "analysis/measure/pending.h"
#include "base/hash.h"
#include "base/nccl.h"

/* Hosts run ahead of their GPUs, so a younger call may only have been caught on its way. */
enum { STUCK_NS = 1000000000 };

struct collective {
    int64_t rank, comm, operation, name, time_ns;
    uint64_t signature;
    bool has_run;
};

/* How far a rank has come in a communicator, in operations. */
struct member {
    int64_t rank, comm, called, finished;
};

struct searching {
    const struct run *run;
    struct pendings *pendings;
    VEC(struct member) members;
    struct map places;                 /* in `members`, by communicator and rank */
    struct map called_by_all;          /* the last such operation, by communicator */
    struct map signatures, mismatched; /* by unfinished operation */
    struct map meetings;               /* by operation */
};

static bool read_collective(struct timeline *timeline, int64_t row, struct collective *call)
{
    *call = (struct collective){.rank = timeline_value(timeline, COL_NCCL_RANK, row),
                                .comm = timeline_value(timeline, COL_NCCL_COMMUNICATOR, row),
                                .operation = timeline_value(timeline, COL_NCCL_OPERATION, row),
                                .name = timeline_value(timeline, COL_NCCL_NAME, row),
                                .time_ns = timeline_value(timeline, COL_NCCL_TIME, row),
                                .has_run = timeline_value(timeline, COL_NCCL_KERNEL, row) >= 0};
    call->signature =
        hash_mix(hash_mix(0, call->name), timeline_value(timeline, COL_NCCL_BYTES, row));
    return call->rank >= 0 && call->operation >= 0 &&
           !nccl_is_message(timeline_string(timeline, call->name));
}

static struct member *member_of(struct searching *searching, const struct collective *call)
{
    size_t place = *map_at(&searching->places, hash_mix(hash_mix(0, call->comm), call->rank),
                           (int64_t)searching->members.count);
    if (place == searching->members.count)
        VEC_PUSH(&searching->members, (struct member){call->rank, call->comm, -1, -1});
    return &searching->members.items[place];
}

static void note_progress(struct searching *searching, const struct collective *call)
{
    struct member *member = member_of(searching, call);
    member->called = max64(member->called, call->operation);
    if (call->has_run)
        member->finished = max64(member->finished, call->operation);
}

static bool is_unfinished(struct searching *searching, const struct collective *call)
{
    return call->operation > member_of(searching, call)->finished;
}

static void note_mismatch(struct searching *searching, const struct collective *call)
{
    int64_t signature = (int64_t)call->signature;
    if (is_unfinished(searching, call) &&
        *map_at(&searching->signatures, call->operation, signature) != signature)
        map_at(&searching->mismatched, call->operation, 0);
}

static int64_t meeting_of(struct searching *searching, const struct collective *call)
{
    struct pendings *pendings = searching->pendings;
    size_t place =
        *map_at(&searching->meetings, call->operation, (int64_t)pendings->meetings.count);
    if (place < pendings->meetings.count)
        return (int64_t)place;
    struct meeting meeting = {.name = call->name,
                              .mismatched = map_find(&searching->mismatched, call->operation),
                              .in_nccl = true};
    VEC_EACH (&searching->members, member)
        if (member->comm == call->comm && member->called < call->operation)
            VEC_PUSH(&meeting.missing, (int)member->rank);
    rank_list_tidy(&meeting.missing);
    VEC_PUSH(&pendings->meetings, meeting);
    return (int64_t)place;
}

static bool can_end(struct searching *searching, const struct collective *call)
{
    return !is_unfinished(searching, call) ||
           (call->operation <= *map_find(&searching->called_by_all, call->comm) &&
            !map_find(&searching->mismatched, call->operation));
}

static bool has_lasted(const struct run *run, const struct collective *call)
{
    return run->ranks[call->rank].died && coverage_lasts(run, call->rank) &&
           run_log_period(run, call->rank).end_ns - call->time_ns >= STUCK_NS;
}

/* A rank's later calls only queue behind its first that cannot end. */
static void note_pending(struct searching *searching, const struct collective *call)
{
    struct nccl_pending *pending = &searching->pendings->nccl[call->rank];
    if (can_end(searching, call) || !has_lasted(searching->run, call) ||
        (pending->name && pending->time_ns <= call->time_ns))
        return;
    *pending = (struct nccl_pending){call->name, call->time_ns, meeting_of(searching, call)};
}

static void visit_collectives(struct searching *searching,
                              void (*visit)(struct searching *, const struct collective *))
{
    struct timeline *timeline = searching->run->timeline;
    struct collective call;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_NCCL); row++)
        if (read_collective(timeline, row, &call))
            visit(searching, &call);
}

void pendings_read_nccl(const struct run *run, struct pendings *pendings)
{
    struct searching searching = {run, pendings};
    pendings->nccl = memory_zeroed(run->rank_count + 1, sizeof *pendings->nccl);
    visit_collectives(&searching, note_progress);
    VEC_EACH (&searching.members, member) {
        int64_t *last = map_at(&searching.called_by_all, member->comm, member->called);
        *last = min64(*last, member->called);
    }
    visit_collectives(&searching, note_mismatch);
    visit_collectives(&searching, note_pending);
    VEC_FREE(&searching.members);
    map_free(&searching.places);
    map_free(&searching.called_by_all);
    map_free(&searching.signatures);
    map_free(&searching.mismatched);
    map_free(&searching.meetings);
}
