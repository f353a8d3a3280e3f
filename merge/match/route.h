/* Takes each rank's sends to the task of the rank that they are for. A letter holds a run of one
 * rank's send_rows to another: its subject is the destination, its place the source and a count. */
#pragma once

#include "merge/job.h"

enum { ROUTE_SOURCE_SHIFT = 40 };

/* The place of a rank's first letter; the others count on from it. */
static inline int64_t route_first_place(int source)
{
    return (int64_t)source << ROUTE_SOURCE_SHIFT;
}

static inline int64_t route_source_of(const struct letter *letter)
{
    return letter->place >> ROUTE_SOURCE_SHIFT;
}

/* For any thread. */
void route_sends(struct job *job, struct rank *rank, struct tape *sends);

/* For all tasks together: fills the inboxes. Ranks without a log may join the task's own. */
void route_deliver(struct job *job);
