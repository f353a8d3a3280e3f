#include "merge/input/comms.h"

#include "base/hash.h"

/* How many members a communicator may have beyond the world's own: spawned or connected ones. */
enum { MAX_STRANGERS = 1 << 16 };

/* Of all different lists together. A few bytes of a log can claim a long one. */
enum { MAX_MEMBERS = 1 << 25 };

struct group group_new(const struct log_comm *logged, int64_t name, int world_size)
{
    int64_t limit = world_size + MAX_STRANGERS;
    struct group group = {.row = -1, .key = logged->key, .name = name, .world_size = world_size};
    if (logged->size > 0 && logged->size <= limit && logged->remote_size >= 0 &&
        logged->remote_size <= limit - logged->size) {
        group.size = logged->size;
        group.remote_size = logged->remote_size;
    }
    return group;
}

static bool is_modest(int64_t number)
{
    return number > -INT32_MAX && number < INT32_MAX;
}

void group_add_members(struct group *group, const struct log_comm_members *members)
{
    if (members->count < 1 || members->count > group->size + group->remote_size - group->members ||
        !is_modest(members->first) || !is_modest(members->stride))
        return;
    VEC_PUSH(&group->runs, (struct member_run){group->members, members->first, members->stride});
    group->members += members->count;
}

void group_isolate(struct group *group, int rank)
{
    VEC_EACH (&group->runs, run)
        run->first = run->first == 0 ? rank : -1;
    group->key = group->key ? (int64_t)hash_mix((uint64_t)group->key, (uint64_t)rank) : 0;
}

static int64_t member_at(const struct group *group, int64_t place)
{
    const struct member_run *run = group->runs.items;
    for (size_t count = group->runs.count; count > 1; count -= count / 2)
        run += run[count / 2].place <= place ? count / 2 : 0;
    int64_t rank = run->first + (place - run->place) * run->stride;
    return rank >= 0 && rank < group->world_size ? rank : -1;
}

int64_t group_world_rank(const struct group *group, int64_t peer)
{
    int64_t peers = group->remote_size ? group->remote_size : group->size;
    if (group->row < 0 || peer < 0 || peer >= peers)
        return -1;
    return member_at(group, group->members - peers + peer);
}

/* Duplicates of a communicator share one list. Returns where it begins, or -1. */
static int64_t add_members(struct comms *comms, const struct group *group)
{
    uint64_t hash = hash_mix(0, (uint64_t)group->members);
    VEC_EACH (&group->runs, run)
        hash = hash_mix(hash_mix(hash_mix(hash, (uint64_t)run->place), (uint64_t)run->first),
                        (uint64_t)run->stride);
    int64_t *first = map_at(&comms->first_by_members, hash, -1);
    if (*first < 0 && comms->members.count + (size_t)group->members <= MAX_MEMBERS) {
        *first = (int64_t)comms->members.count;
        for (int64_t place = 0; place < group->members; place++)
            VEC_PUSH(&comms->members, (int32_t)member_at(group, place));
    }
    comms->is_full |= *first < 0;
    return *first;
}

static int64_t add_row(struct comms *comms, const struct group *group)
{
    int64_t first = add_members(comms, group), row = (int64_t)comms->rows.count;
    if (first < 0)
        return -1;
    VEC_PUSH(&comms->rows,
             (struct comm_row){0, group->members, first, group->remote_size ? group->size : -1});
    if (group->key)
        map_at(&comms->row_by_key, (uint64_t)group->key, row);
    return row;
}

void comms_add(struct comms *comms, struct group *group)
{
    if (!group->size || group->members != group->size + group->remote_size)
        return;
    const int64_t *known = map_find(&comms->row_by_key, (uint64_t)group->key);
    group->row = known ? *known : add_row(comms, group);
    if (group->row < 0)
        return;
    struct comm_row *comm = &comms->rows.items[group->row];
    comm->name = comm->name ? comm->name : group->name;
}

void comms_free(struct comms *comms)
{
    VEC_FREE(&comms->rows);
    VEC_FREE(&comms->members);
    map_free(&comms->row_by_key);
    map_free(&comms->first_by_members);
}
