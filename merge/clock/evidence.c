/* Gathers constraints in bounded memory. Time is cut into bins, and the constraints of one kind
 * that share their clocks and bins are combined into one. When a kind has too many, it is thinned:
 * it moves up a level, at which bins are twice as long, or half as many collectives are sampled.
 *
 * Combining is commutative, and a kind ends at the lowest level at which everything fits. So
 * neither the order of the constraints nor their split among workers matters. */
#include "merge/clock/evidence.h"

#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "engine/radix.h"

/* Hulls */

/* Whether `middle` lies strictly below the line from `left` to `right`. */
static bool is_corner(struct hull_point left, struct hull_point middle, struct hull_point right)
{
    return (__int128)(middle.received_ns - left.received_ns) * (right.sent_ns - left.sent_ns) <
           (__int128)(right.received_ns - left.received_ns) * (middle.sent_ns - left.sent_ns);
}

/* Puts the point in place of those from `first` up to `end`, which may be none. */
static void hull_replace(struct hull *hull, uint32_t first, uint32_t end, struct hull_point point)
{
    if (first == end && hull->count == hull->capacity) {
        hull->capacity += hull->capacity / 2 + 1;
        hull->points = memory_resize(hull->points, hull->capacity, sizeof point);
    }
    memmove(hull->points + first + 1, hull->points + end, (hull->count - end) * sizeof point);
    hull->points[first] = point;
    hull->count = hull->count + 1 - (end - first);
}

/* Most points lie above the hull, and cost one search. */
static void hull_add(struct hull *hull, struct hull_point point)
{
    const struct hull_point *points = hull->points;
    uint32_t end = hull->count;
    while (end > 0 && points[end - 1].sent_ns > point.sent_ns)
        end--;

    uint32_t first = end;
    if (first > 0 && points[first - 1].sent_ns == point.sent_ns) {
        if (points[--first].received_ns <= point.received_ns)
            return;
    } else if (first > 0 && end < hull->count &&
               !is_corner(points[first - 1], point, points[end])) {
        return;
    }
    while (first > 1 && !is_corner(points[first - 2], points[first - 1], point))
        first--;
    while (end + 1 < hull->count && !is_corner(point, points[end], points[end + 1]))
        end++;
    hull_replace(hull, first, end, point);
}

/* Two constraints as one */

enum { BUCKET_WORDS = 4 };

/* What the constraints that are kept as one have in common. It is also their key for sorting. */
struct constraint_bucket {
    int64_t words[BUCKET_WORDS];
};

static int compare_words(const int64_t *a, const int64_t *b)
{
    int order = 0;
    for (int i = 0; i < BUCKET_WORDS && !order; i++)
        order = COMPARE(a[i], b[i]);
    return order;
}

static struct constraint_bucket bucket_of(enum constraint_kind kind,
                                          const struct constraint *constraint, int level)
{
    switch (kind) {
    case CONSTRAINT_PING:
        return (struct constraint_bucket){
            {constraint->clock, constraint->peer, constraint->ping.sent_ns >> level}};
    case CONSTRAINT_MEMBER:
        return (struct constraint_bucket){
            {(int64_t)constraint->member.collective, constraint->clock}};
    case CONSTRAINT_MESSAGES: {
        struct hull_point any = constraint->messages.hull.points[0];
        return (struct constraint_bucket){
            {constraint->clock, constraint->peer, any.sent_ns >> level, any.received_ns >> level}};
    }
    default:
        return (struct constraint_bucket){{constraint->clock}};
    }
}

static bool is_sampled(uint64_t collective, int level)
{
    return (hash_mix(collective, 0) & ((UINT64_C(1) << level) - 1)) == 0;
}

static void combine_pings(struct constraint *kept, const struct constraint *other)
{
    int order = COMPARE(constraint_round_trip_ns(other), constraint_round_trip_ns(kept));
    if ((order ? order : compare_words(other->words, kept->words)) < 0)
        *kept = *other;
}

static void combine_members(struct constraint *kept, const struct constraint *other)
{
    kept->member.entered_ns = max64(kept->member.entered_ns, other->member.entered_ns);
    kept->member.left_ns = min64(kept->member.left_ns, other->member.left_ns);
}

static void combine_messages(struct constraint *kept, const struct constraint *other)
{
    for (uint32_t i = 0; i < other->messages.hull.count; i++)
        hull_add(&kept->messages.hull, other->messages.hull.points[i]);
    kept->messages.blocked_ns += other->messages.blocked_ns;
}

static void combine_logs(struct constraint *kept, const struct constraint *other)
{
    kept->log.first_ns = min64(kept->log.first_ns, other->log.first_ns);
    kept->log.last_ns = max64(kept->log.last_ns, other->log.last_ns);
    int order = COMPARE(other->log.raw_ns, kept->log.raw_ns);
    if (order < 0 || (order == 0 && other->log.unix_ns < kept->log.unix_ns)) {
        kept->log.raw_ns = other->log.raw_ns;
        kept->log.unix_ns = other->log.unix_ns;
    }
}

static void (*const combine[CONSTRAINT_KINDS])(struct constraint *kept,
                                               const struct constraint *other) = {
    [CONSTRAINT_PING] = combine_pings,
    [CONSTRAINT_MEMBER] = combine_members,
    [CONSTRAINT_MESSAGES] = combine_messages,
    [CONSTRAINT_LOG] = combine_logs,
};

/* Thinning */

/* The constraints of one kind, one for each bucket. */
struct thinned_set {
    int level;
    struct map by_bucket;
    struct constraint_list constraints;
    struct map collectives; /* those that have a member here */
};

static void set_append(struct thinned_set *set, enum constraint_kind kind,
                       const struct constraint *constraint)
{
    struct constraint copy = *constraint;
    if (kind == CONSTRAINT_MESSAGES) {
        copy =
            (struct constraint){.clock = constraint->clock, .peer = constraint->peer, .words = {0}};
        combine_messages(&copy, constraint);
    }
    if (kind == CONSTRAINT_MEMBER)
        map_at(&set->collectives, constraint->member.collective, 0);
    VEC_PUSH(&set->constraints, copy);
}

/* Copies what it keeps. */
static void set_put(struct thinned_set *set, enum constraint_kind kind,
                    const struct constraint *constraint)
{
    if (kind == CONSTRAINT_MEMBER && !is_sampled(constraint->member.collective, set->level))
        return;
    struct constraint_bucket bucket = bucket_of(kind, constraint, set->level);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(bucket.words); i++)
        hash = hash_mix(hash, (uint64_t)bucket.words[i]);
    for (;; hash++) { /* goes round again only if two buckets have one hash */
        size_t index = (size_t)*map_at(&set->by_bucket, hash, (int64_t)set->constraints.count);
        if (index >= set->constraints.count) {
            set_append(set, kind, constraint);
            return;
        }
        struct constraint *kept = &set->constraints.items[index];
        if (compare_words(bucket_of(kind, kept, set->level).words, bucket.words) == 0) {
            combine[kind](kept, constraint);
            return;
        }
    }
}

/* More constraints never make this false, nor a higher level true.
 *
 * A worker sees few of each collective's members. If only those counted, every worker would fill up
 * with collectives that their combined evidence has no room for. */
static bool set_overflows(const struct thinned_set *set, size_t limit)
{
    enum { MEMBERS_PER_COLLECTIVE = 16 };
    return set->constraints.count > limit ||
           set->collectives.count > limit / MEMBERS_PER_COLLECTIVE;
}

static void constraint_free(enum constraint_kind kind, struct constraint *constraint)
{
    if (kind == CONSTRAINT_MESSAGES)
        free(constraint->messages.hull.points);
}

/* Moves up to `level`, if that is higher. */
static void set_thin(struct thinned_set *set, enum constraint_kind kind, int level)
{
    if (level <= set->level)
        return;
    struct constraint_list old = set->constraints;
    map_free(&set->by_bucket);
    map_free(&set->collectives);
    *set = (struct thinned_set){.level = level};
    VEC_EACH (&old, constraint) {
        set_put(set, kind, constraint);
        constraint_free(kind, constraint);
    }
    VEC_FREE(&old);
}

static void set_free(struct thinned_set *set, enum constraint_kind kind)
{
    VEC_EACH (&set->constraints, constraint)
        constraint_free(kind, constraint);
    VEC_FREE(&set->constraints);
    map_free(&set->by_bucket);
    map_free(&set->collectives);
}

static struct constraint_list set_sorted(const struct thinned_set *set, enum constraint_kind kind,
                                         size_t clock_count)
{
    const struct constraint *constraints = set->constraints.items;
    struct radix_list order = {0};
    for (size_t i = 0; i < set->constraints.count; i++)
        if ((size_t)constraints[i].clock < clock_count && (size_t)constraints[i].peer < clock_count)
            VEC_PUSH(&order, (struct radix_item){.place = i});
    for (int word = BUCKET_WORDS - 1; word >= 0; word--) {
        VEC_EACH (&order, item)
            item->key = bucket_of(kind, &constraints[item->place], set->level).words[word];
        radix_sort(&order);
    }
    struct constraint_list list = {0};
    VEC_RESERVE(&list, order.count + 1);
    VEC_EACH (&order, item)
        VEC_PUSH(&list, constraints[item->place]);
    VEC_FREE(&order);
    return list;
}

/* Gathering */

enum { FINEST_BIN_SHIFT = 26 }; /* 67 ms */

struct clock_evidence {
    size_t limit;
    struct thinned_set sets[CONSTRAINT_KINDS];
};

static bool are_times(int64_t a_ns, int64_t b_ns)
{
    return a_ns >= 0 && a_ns < CLOCK_MAX_NS && b_ns >= 0 && b_ns < CLOCK_MAX_NS;
}

static bool is_interval(int64_t first_ns, int64_t last_ns)
{
    return are_times(first_ns, last_ns) && first_ns <= last_ns;
}

static bool is_possible(enum constraint_kind kind, const struct constraint *constraint)
{
    bool is_pair = kind == CONSTRAINT_PING || kind == CONSTRAINT_MESSAGES;
    if (constraint->clock < 0 || constraint->peer < 0 ||
        is_pair == (constraint->clock == constraint->peer))
        return false;
    switch (kind) {
    case CONSTRAINT_PING:
        return is_interval(constraint->ping.sent_ns, constraint->ping.returned_ns) &&
               is_interval(constraint->ping.arrived_ns, constraint->ping.answered_ns);
    case CONSTRAINT_MEMBER:
        return are_times(constraint->member.entered_ns, constraint->member.left_ns);
    case CONSTRAINT_MESSAGES:
        for (uint32_t i = 0; i < constraint->messages.hull.count; i++) {
            struct hull_point point = constraint->messages.hull.points[i];
            if (!are_times(point.sent_ns, point.received_ns))
                return false;
        }
        return constraint->messages.hull.count > 0;
    default:
        return is_interval(constraint->log.first_ns, constraint->log.last_ns) &&
               are_times(constraint->log.raw_ns, constraint->log.unix_ns);
    }
}

static void add(struct clock_evidence *evidence, enum constraint_kind kind,
                const struct constraint *constraint)
{
    struct thinned_set *set = &evidence->sets[kind];
    if (!is_possible(kind, constraint))
        return;
    set_put(set, kind, constraint);
    while (set_overflows(set, evidence->limit) && set->level < CLOCK_MAX_SHIFT &&
           kind != CONSTRAINT_LOG)
        set_thin(set, kind, set->level + 1);
}

struct clock_evidence *clock_evidence_new(size_t limit)
{
    struct clock_evidence *evidence = memory_zeroed(1, sizeof *evidence);
    evidence->limit = limit;
    evidence->sets[CONSTRAINT_PING].level = FINEST_BIN_SHIFT;
    evidence->sets[CONSTRAINT_MESSAGES].level = FINEST_BIN_SHIFT;
    return evidence;
}

void clock_evidence_free(struct clock_evidence *evidence)
{
    for (int kind = 0; evidence && kind < CONSTRAINT_KINDS; kind++)
        set_free(&evidence->sets[kind], kind);
    free(evidence);
}

void clock_add_log(struct clock_evidence *evidence, int clock, int64_t first_ns, int64_t last_ns,
                   const struct log_process *process)
{
    struct constraint constraint = {clock, clock, .log = {first_ns, last_ns, first_ns, 0}};
    if (are_times(process->raw_ns, process->unix_ns)) {
        constraint.log.raw_ns = process->raw_ns;
        constraint.log.unix_ns = process->unix_ns;
    }
    add(evidence, CONSTRAINT_LOG, &constraint);
}

void clock_add_ping(struct clock_evidence *evidence, int clock, int peer,
                    const struct log_ping *ping)
{
    struct constraint constraint = {
        clock, peer,
        .ping = {ping->sent_ns, ping->arrived_ns, ping->answered_ns, ping->returned_ns}};
    add(evidence, CONSTRAINT_PING, &constraint);
}

void clock_add_message(struct clock_evidence *evidence, int sender, int64_t sent_ns, int receiver,
                       int64_t received_ns, int64_t blocked_ns)
{
    if (sender == receiver)
        return;
    struct hull_point point = {sent_ns, received_ns};
    struct constraint constraint = {sender, receiver,
                                    .messages = {{&point, 1, 1}, (uint64_t)max64(blocked_ns, 0)}};
    add(evidence, CONSTRAINT_MESSAGES, &constraint);
}

void clock_add_collective(struct clock_evidence *evidence, uint64_t collective, int clock,
                          int64_t entered_ns, int64_t left_ns)
{
    struct constraint constraint = {clock, clock, .words = {0}};
    constraint.member.collective = collective;
    constraint.member.entered_ns = entered_ns;
    constraint.member.left_ns = left_ns;
    add(evidence, CONSTRAINT_MEMBER, &constraint);
}

void clock_evidence_combine(struct clock_evidence *evidence, const struct clock_evidence *other)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++) {
        set_thin(&evidence->sets[kind], kind, other->sets[kind].level);
        VEC_EACH (&other->sets[kind].constraints, constraint)
            add(evidence, kind, constraint);
    }
}

/* For each kind: its level, a count and the constraints. Messages are followed by their hull's
 * points. */
void clock_evidence_pack(const struct clock_evidence *evidence, struct parcel *parcel)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++) {
        struct constraint_list constraints = set_sorted(&evidence->sets[kind], kind, SIZE_MAX);
        parcel_put_number(parcel, evidence->sets[kind].level);
        parcel_put_number(parcel, (int64_t)constraints.count);
        VEC_EACH (&constraints, constraint) {
            struct hull hull = {0};
            if (kind == CONSTRAINT_MESSAGES) {
                hull = constraint->messages.hull;
                constraint->messages.hull = (struct hull){.count = hull.count};
            }
            parcel_put(parcel, constraint, sizeof *constraint);
            parcel_put(parcel, hull.points, hull.count * sizeof *hull.points);
        }
        VEC_FREE(&constraints);
    }
}

void clock_evidence_unpack(struct clock_evidence *evidence, struct parcel *parcel)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++) {
        set_thin(&evidence->sets[kind], kind, (int)parcel_take_number(parcel));
        for (int64_t count = parcel_take_number(parcel); count > 0; count--) {
            struct constraint constraint;
            parcel_take(parcel, &constraint, sizeof constraint);
            struct hull *hull = &constraint.messages.hull;
            if (kind == CONSTRAINT_MESSAGES)
                hull->points = parcel_take_array(parcel, hull->count, sizeof *hull->points);
            add(evidence, kind, &constraint);
            constraint_free(kind, &constraint);
        }
    }
}

/* The solver's view */

void constraints_sort(const struct clock_evidence *evidence, size_t clock_count,
                      struct constraints *constraints)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++)
        constraints->of[kind] = set_sorted(&evidence->sets[kind], kind, clock_count);
    constraints->bin_shift = evidence->sets[CONSTRAINT_MESSAGES].level;
}

void constraints_free(struct constraints *constraints)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++)
        VEC_FREE(&constraints->of[kind]);
}

size_t constraints_collective_end(const struct constraints *constraints, size_t first)
{
    const struct constraint_list *members = &constraints->of[CONSTRAINT_MEMBER];
    size_t end = first + 1;
    while (end < members->count &&
           members->items[end].member.collective == members->items[first].member.collective)
        end++;
    return end;
}
