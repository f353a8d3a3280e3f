#include "engine/team.h"

const bool team_has_mpi = false;

struct team team_join(void)
{
    return (struct team){.task = 0, .tasks = 1};
}

void team_leave(void)
{
}

void team_share(struct parcel *parcel)
{
    parcel->taken = 0;
}

struct parcel team_exchange(struct parcel *outgoing)
{
    struct parcel incoming = *outgoing;
    *outgoing = (struct parcel){0};
    return incoming;
}
