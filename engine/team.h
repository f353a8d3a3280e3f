/* The tasks that share a job, such as a merge. team_mpi.c makes a team of a launcher's tasks;
 * team_alone.c is a team of one, and needs no MPI. Every task makes the same calls in the same
 * order, from its main thread. Task 0 speaks for all. */
#pragma once

#include "engine/parcel.h"

struct team {
    int task, tasks;
};

/* Whether this program was built to form a team of several. */
extern const bool team_has_mpi;

/* A task that exits between these two ends the others. */
struct team team_join(void);
void team_leave(void);

/* Replaces the parcel with all tasks' parcels, one after another. */
void team_share(struct parcel *parcel);

/* Sends outgoing[t] to task t, and empties it. Returns what came, in the order of the tasks. */
struct parcel team_exchange(struct parcel *outgoing);

static inline bool team_any(bool mine)
{
    struct parcel votes = {0};
    parcel_put(&votes, &mine, mine ? sizeof mine : 0);
    team_share(&votes);
    bool any = votes.count > 0;
    parcel_free(&votes);
    return any;
}
