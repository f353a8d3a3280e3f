/* Communicators: as one process logged them (a group), and as rows of the timeline. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "log/records.h"

struct member_run {
    int64_t place; /* of its first member in the group */
    int64_t first, stride;
};

struct group {
    int64_t row; /* of /comms; -1 if its definition is not whole */
    int64_t key, name;
    int64_t size, remote_size, world_size;
    VEC(struct member_run) runs;
    int64_t members; /* in those runs */
};

struct comm_row {
    int64_t name, size, first, second_group;
};

/* A zeroed one is empty. */
struct comms {
    VEC(struct comm_row) rows;
    VEC(int32_t) members;
    struct map row_by_key, first_by_members;
    bool is_full; /* some were left out, for their number of members */
};

struct group group_new(const struct log_comm *logged, int64_t name, int world_size);
void group_add_members(struct group *group, const struct log_comm_members *members);

/* For a process whose MPI took it for rank 0 of 1, though it is `rank` of the launch. */
void group_isolate(struct group *group, int rank);

/* The world rank of a call's peer or root, or -1 for any number that is none. */
int64_t group_world_rank(const struct group *group, int64_t peer);

/* Sets the group's row, if it can have one. */
void comms_add(struct comms *comms, struct group *group);
void comms_free(struct comms *comms);
