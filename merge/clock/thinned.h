/* Constraints, and sets that keep few of them. Time is cut into bins, and the constraints of one
 * kind that share their clocks and bins are combined into one. A set is thinned by moving up a
 * level, at which bins are twice as long, or half as many collectives are sampled. Combining is
 * commutative, so the order of the constraints does not matter. */
#pragma once

#include "base/map.h"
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

/* The first four by falling worth for the estimate. */
enum constraint_kind {
    CONSTRAINT_PING,
    CONSTRAINT_MEMBER,
    CONSTRAINT_MESSAGES,
    CONSTRAINT_WALL,
    CONSTRAINT_LOG,
    CONSTRAINT_MILESTONE,
    CONSTRAINT_KINDS,

    /* Members again, sampled by time: of a clock's bin, the collective with the lowest hash. Two
     * clocks' bins overlap, so they often choose the same. */
    CONSTRAINT_BINNED_MEMBER = CONSTRAINT_KINDS,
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
            uint64_t count, blocked_ns; /* in total */
        } messages;
        struct { /* a clock's first reading of the wall clock in one bin */
            int64_t raw_ns, unix_ns;
        } wall;
        struct { /* all logs of a clock */
            int64_t first_ns, last_ns;
        } log;
        struct { /* a clock's first exit from the calls of one role */
            int64_t role, left_ns;
        } milestone;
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

/* The constraints of one kind, one for each bucket. Set the first two, and zero the rest. */
struct thinned_set {
    enum constraint_kind kind;
    int level;
    struct map by_bucket;
    struct constraint_list constraints;
    struct map collectives; /* those that have a member here */
};

/* Copies what it keeps. */
void thinned_put(struct thinned_set *set, const struct constraint *constraint);

/* More constraints never make this false, nor a higher level true. */
bool thinned_overflows(const struct thinned_set *set, size_t limit);

/* Moves up to `level`, if that is higher. */
void thinned_raise(struct thinned_set *set, int level);

/* By bucket, without those about clocks from `clock_count` on. The hulls are borrowed. */
struct constraint_list thinned_sorted(const struct thinned_set *set, size_t clock_count);

/* Leaves it empty, at its level. */
void thinned_clear(struct thinned_set *set);

/* An unpacked constraint's hull lies in `points`, until that is used again. */
void constraint_pack(enum constraint_kind kind, const struct constraint *constraint,
                     struct parcel *parcel);
struct constraint constraint_unpack(enum constraint_kind kind, struct parcel *parcel,
                                    struct parcel *points);
