#include "pmpi/members.h"

#include <stdlib.h>

#include "base/hash.h"
#include "pmpi/world.h"
#include "record/recorder.h"

static bool add_rank(struct members *members, int64_t world_rank)
{
    struct log_comm_members *last = members->count ? &members->runs[members->count - 1] : NULL;
    if (last && last->count == 1)
        last->stride = world_rank - last->first;
    if (last && world_rank == last->first + last->count * last->stride) {
        last->count++;
        return true;
    }
    if (!(members->count & (members->count - 1))) { /* full at each power of two */
        void *grown = reallocarray(members->runs, 2 * members->count + 1, sizeof *members->runs);
        if (!grown)
            return false;
        members->runs = grown;
    }
    members->runs[members->count++] = (struct log_comm_members){.first = world_rank, .count = 1};
    return true;
}

/* Frees the group. Without a world to translate to, the group is the world. */
static bool add_group(struct members *members, MPI_Group group, const MPI_Group *world)
{
    int size = 0;
    uint64_t hash = 0;
    real_mpi.Group_size(group, &size);
    int *ranks = calloc(2 * (size_t)size + 1, sizeof *ranks);
    bool known = ranks != NULL;
    for (int i = 0; known && i < size; i++)
        ranks[i] = ranks[size + i] = i;
    if (known && world)
        known =
            real_mpi.Group_translate_ranks(group, size, ranks, *world, ranks + size) == MPI_SUCCESS;
    for (int i = 0; known && i < size; i++) {
        int64_t world_rank = ranks[size + i] == MPI_UNDEFINED ? -1 : ranks[size + i];
        hash = hash_mix(hash, (uint64_t)world_rank);
        known = add_rank(members, world_rank);
    }
    members->hash += hash;
    free(ranks);
    real_mpi.Group_free(&group);
    return known;
}

bool members_of(MPI_Comm comm, bool is_inter, struct members *members)
{
    MPI_Group world, group;
    *members = (struct members){0};
    if (!world_group(&world))
        return false;
    /* Translating takes some MPIs a time that is quadratic in the ranks. */
    bool known = real_mpi.Comm_group(comm, &group) == MPI_SUCCESS &&
                 add_group(members, group, comm == MPI_COMM_WORLD ? NULL : &world);
    if (known && is_inter)
        known = real_mpi.Comm_remote_group(comm, &group) == MPI_SUCCESS &&
                add_group(members, group, &world);
    real_mpi.Group_free(&world);
    return known;
}

bool members_copy(const struct members *from, struct members *to)
{
    *to = *from;
    to->runs = calloc(from->count + 1, sizeof *to->runs);
    if (to->runs)
        memcpy(to->runs, from->runs, from->count * sizeof *to->runs);
    return to->runs != NULL;
}

void members_free(struct members *members)
{
    free(members->runs);
}

void members_log(const struct members *members, int64_t comm_id)
{
    for (size_t i = 0; i < members->count; i++) {
        struct log_record record = {.kind = LOG_COMM_MEMBERS, .comm_members = members->runs[i]};
        record.comm_members.comm = comm_id;
        recorder_define(&record);
    }
}
