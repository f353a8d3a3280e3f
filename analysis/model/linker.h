/* What the files that make links share. dependencies.c runs them in turn. */
#pragma once

#include "analysis/model/links.h"
#include "base/map.h"

/* A larger allowance would find more waits that never were than ones that the clocks hid. */
enum { MOST_CLOCK_ERROR_NS = 100000 };

/* A call that acted on a request, and neither started nor completed it: a row of /touches. */
struct touch {
    int64_t key; /* by the call that started the request, then its peer */
    int64_t row;
};

/* A call that may have been held up until another rank entered `entry`: see progress.c. */
struct suspect {
    int64_t row, entry, since_ns, bytes;
};

/* One rank's part in a collective, by rows of /mpi. */
struct collective_part {
    int64_t collective, made, start, done;
    int64_t comm, position; /* its rank in a scan; its entry time among neighbours */
    int64_t bytes;          /* among neighbours */
};

struct linker {
    struct run *run;
    VEC(struct touch) touches;
    VEC(struct suspect) suspects;
    VEC(struct collective_part) scans, exchanges;
    struct map pending_rows; /* the calls that never returned: each one's link, packed, or -1 */
    struct rank_clock {
        int64_t host, error_ns;
    } * clocks;
};

/* One thread's links wait here until they are added to their pages together. */
struct link_batch {
    struct linker *linker;
    int count;
    struct {
        int64_t row, bits;
    } items[1024];
};

/* Of the wait of a member that must wait in a collective of this role. */
static inline enum wait_kind link_kind_of_collective(enum log_role role)
{
    switch (role) {
    case ROLE_BARRIER:
        return WAIT_AT_BARRIER;
    case ROLE_ONE_TO_ALL:
        return WAIT_LATE_BROADCAST;
    case ROLE_ALL_TO_ONE:
        return WAIT_EARLY_REDUCE;
    case ROLE_SCAN:
        return WAIT_EARLY_SCAN;
    case ROLE_NEIGHBOR:
        return WAIT_LATE_SENDER;
    default:
        return WAIT_AT_NXN;
    }
}

struct linker linker_start(struct run *run);
void linker_free(struct linker *linker);

void link_batch_add(struct link_batch *batch, int64_t row, struct link link);
void link_batch_flush(struct link_batch *batch);

/* If the call never returned, and the rank's log is whole enough to say so: it waited for something
 * that the rank never did. The first such rank is kept, for hangs.c. */
void link_to_absent(struct link_batch *batch, int64_t row, enum wait_kind kind, int64_t rank);

/* The last time at which an event of that rank can have come before the call returned, given the
 * clocks' errors. */
int64_t linker_until_ns(const struct linker *linker, int64_t row, int64_t rank);

/* Whether the other call was entered by then. */
static inline bool linker_came_in_time(const struct linker *linker, int64_t row, int64_t other)
{
    return run_get(linker->run, COL_MPI_START, other) <=
           linker_until_ns(linker, row, run_rank_of(linker->run, other));
}

/* Places in `touches`, in the order of time, of the requests that a call started with that peer.
 * Peer -1 stands for those that have none. */
struct rows linker_touches(const struct linker *linker, int64_t posted, int64_t peer);

/* Adds the link to the call that completed a collective, if any, and to the polls that saw it
 * complete. */
void link_completion(struct link_batch *batch, int64_t posted, int64_t done, struct link link);

/* The rank's last call that was entered by then, or one less than its first. */
static inline int64_t linker_call_at(const struct run *run, int64_t rank, int64_t ns)
{
    struct rows rows = run->ranks[rank].mpi;
    return packed_last_below(&run->columns[COL_MPI_START], rows.first, rows.end, ns + 1,
                             rows.first);
}
