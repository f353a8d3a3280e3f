/* The evidence as the solver sees it: lists of constraints, each of which says that some events on
 * one clock came before some on another. */
#pragma once

#include "base/vec.h"
#include "merge/clock/clock.h"

/* Every time in a constraint is below this, so that sums of a few cannot overflow. */
#define CLOCK_MAX_SHIFT 61
#define CLOCK_MAX_NS (INT64_C(1) << CLOCK_MAX_SHIFT)

static inline int64_t clock_limit(int64_t offset_ns)
{
    return clamp64(offset_ns, -CLOCK_MAX_NS, CLOCK_MAX_NS);
}

struct hull_point {
    int64_t sent_ns, received_ns;
};

/* The lower convex hull of some messages. If two straight-line clock maps let none of its points
 * run backwards, they let none of those messages. A zeroed one is empty. */
struct hull {
    struct hull_point *points; /* by rising sent_ns */
    uint32_t count, capacity;
};

/* The first three by falling worth for the estimate. */
enum constraint_kind {
    CONSTRAINT_PING,
    CONSTRAINT_MEMBER,
    CONSTRAINT_MESSAGES,
    CONSTRAINT_LOG,
    CONSTRAINT_KINDS
};

struct constraint {
    /* the pinger and who answered, the sender and receiver, or twice the same */
    int32_t clock, peer;
    union {
        struct {
            int64_t sent_ns, arrived_ns, answered_ns, returned_ns;
        } ping;
        struct { /* one clock's last entry into a collective, and its first exit */
            uint64_t collective;
            int64_t entered_ns, left_ns;
        } member;
        struct { /* all that were sent in one bin of one clock and received in one of another */
            struct hull hull;
            uint64_t blocked_ns; /* in total */
        } messages;
        struct { /* all logs of a clock, and the earliest reading of the wall clock */
            int64_t first_ns, last_ns, raw_ns, unix_ns;
        } log;
        int64_t words[4]; /* the whole of any of those, to clear or compare it */
    };
};

/* Of a ping, without the time that the answer took to make. */
static inline int64_t constraint_round_trip_ns(const struct constraint *constraint)
{
    return constraint->ping.returned_ns - constraint->ping.sent_ns -
           (constraint->ping.answered_ns - constraint->ping.arrived_ns);
}

struct constraint_list {
    struct constraint *items;
    size_t count, capacity;
};

/* In a fixed order: members by collective, all else by clock, peer and time. The hulls are borrowed
 * from the evidence. */
struct constraints {
    struct constraint_list of[CONSTRAINT_KINDS];
    int bin_shift; /* messages were grouped in bins of 1 << bin_shift ns */
};

/* Leaves out the constraints about clocks from `clock_count` on. */
void constraints_sort(const struct clock_evidence *evidence, size_t clock_count,
                      struct constraints *constraints);
void constraints_free(struct constraints *constraints);

/* Where the members of the collective that begins at `first` end. */
size_t constraints_collective_end(const struct constraints *constraints, size_t first);
