#include "merge/clock/thinned.h"

#include <string.h>

#include "base/hash.h"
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
    case CONSTRAINT_BINNED_MEMBER:
        return (struct constraint_bucket){{constraint->clock, constraint->member.left_ns >> level}};
    case CONSTRAINT_WALL:
        return (struct constraint_bucket){{constraint->clock, constraint->wall.raw_ns >> level}};
    case CONSTRAINT_MILESTONE:
        return (struct constraint_bucket){{constraint->clock, constraint->milestone.role}};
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
    kept->messages.count += other->messages.count;
    kept->messages.blocked_ns += other->messages.blocked_ns;
}

static void combine_binned_members(struct constraint *kept, const struct constraint *other)
{
    if (kept->member.collective == other->member.collective)
        combine_members(kept, other);
    else if (hash_mix(other->member.collective, 0) < hash_mix(kept->member.collective, 0))
        *kept = *other;
}

static void combine_logs(struct constraint *kept, const struct constraint *other)
{
    kept->log.first_ns = min64(kept->log.first_ns, other->log.first_ns);
    kept->log.last_ns = max64(kept->log.last_ns, other->log.last_ns);
}

static void keep_earlier(struct constraint *kept, const struct constraint *other)
{
    if (compare_words(other->words, kept->words) < 0)
        *kept = *other;
}

static void (*const combine[])(struct constraint *kept, const struct constraint *other) = {
    [CONSTRAINT_PING] = combine_pings,
    [CONSTRAINT_MEMBER] = combine_members,
    [CONSTRAINT_MESSAGES] = combine_messages,
    [CONSTRAINT_WALL] = keep_earlier,
    [CONSTRAINT_LOG] = combine_logs,
    [CONSTRAINT_MILESTONE] = keep_earlier,
    [CONSTRAINT_BINNED_MEMBER] = combine_binned_members,
};

/* Sets */

static void append(struct thinned_set *set, const struct constraint *constraint)
{
    struct constraint copy = *constraint;
    if (set->kind == CONSTRAINT_MESSAGES) {
        copy =
            (struct constraint){.clock = constraint->clock, .peer = constraint->peer, .words = {0}};
        combine_messages(&copy, constraint);
    }
    if (set->kind == CONSTRAINT_MEMBER)
        map_at(&set->collectives, constraint->member.collective, 0);
    VEC_PUSH(&set->constraints, copy);
}

void thinned_put(struct thinned_set *set, const struct constraint *constraint)
{
    enum constraint_kind kind = set->kind;
    if (kind == CONSTRAINT_MEMBER && !is_sampled(constraint->member.collective, set->level))
        return;
    struct constraint_bucket bucket = bucket_of(kind, constraint, set->level);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(bucket.words); i++)
        hash = hash_mix(hash, (uint64_t)bucket.words[i]);
    for (;; hash++) { /* goes round again only if two buckets have one hash */
        size_t index = (size_t)*map_at(&set->by_bucket, hash, (int64_t)set->constraints.count);
        if (index >= set->constraints.count) {
            append(set, constraint);
            return;
        }
        struct constraint *kept = &set->constraints.items[index];
        if (compare_words(bucket_of(kind, kept, set->level).words, bucket.words) == 0) {
            combine[kind](kept, constraint);
            return;
        }
    }
}

/* A worker sees few of each collective's members. If only those counted, every worker would fill up
 * with collectives that their combined evidence has no room for. */
bool thinned_overflows(const struct thinned_set *set, size_t limit)
{
    enum { MEMBERS_PER_COLLECTIVE = 16 };
    return set->constraints.count > limit ||
           set->collectives.count > limit / MEMBERS_PER_COLLECTIVE;
}

void thinned_raise(struct thinned_set *set, int level)
{
    if (level <= set->level)
        return;
    struct thinned_set old = *set;
    map_free(&old.by_bucket);
    *set = (struct thinned_set){old.kind, level};
    VEC_EACH (&old.constraints, constraint)
        thinned_put(set, constraint);
    thinned_clear(&old);
}

void thinned_clear(struct thinned_set *set)
{
    for (size_t i = 0; i < set->constraints.count && set->kind == CONSTRAINT_MESSAGES; i++)
        free(set->constraints.items[i].messages.hull.points);
    VEC_FREE(&set->constraints);
    map_free(&set->by_bucket);
    map_free(&set->collectives);
}

struct constraint_list thinned_sorted(const struct thinned_set *set, size_t clock_count)
{
    const struct constraint *constraints = set->constraints.items;
    struct radix_list order = {0};
    for (size_t i = 0; i < set->constraints.count; i++)
        if ((size_t)constraints[i].clock < clock_count && (size_t)constraints[i].peer < clock_count)
            VEC_PUSH(&order, (struct radix_item){.place = i});
    for (int word = BUCKET_WORDS - 1; word >= 0; word--) {
        VEC_EACH (&order, item)
            item->key = bucket_of(set->kind, &constraints[item->place], set->level).words[word];
        radix_sort(&order);
    }
    struct constraint_list list = {0};
    VEC_RESERVE(&list, order.count + 1);
    VEC_EACH (&order, item)
        VEC_PUSH(&list, constraints[item->place]);
    VEC_FREE(&order);
    return list;
}

/* As bytes. Messages are followed by their hull's points. */

void constraint_pack(enum constraint_kind kind, const struct constraint *constraint,
                     struct parcel *parcel)
{
    struct constraint copy = *constraint;
    struct hull hull = {0};
    if (kind == CONSTRAINT_MESSAGES) {
        hull = copy.messages.hull;
        copy.messages.hull = (struct hull){.count = hull.count};
    }
    parcel_put(parcel, &copy, sizeof copy);
    parcel_put(parcel, hull.points, hull.count * sizeof *hull.points);
}

struct constraint constraint_unpack(enum constraint_kind kind, struct parcel *parcel,
                                    struct parcel *points)
{
    struct constraint constraint;
    parcel_take(parcel, &constraint, sizeof constraint);
    if (kind == CONSTRAINT_MESSAGES) {
        size_t size = constraint.messages.hull.count * sizeof(struct hull_point);
        VEC_RESERVE(points, size);
        parcel_take(parcel, points->items, size);
        constraint.messages.hull.points = (struct hull_point *)points->items;
    }
    return constraint;
}
