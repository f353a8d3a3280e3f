/* Gathers constraints twice: as a summary of the whole run in bounded memory, and as detail in
 * scratch (detail.h). Each kind's summary ends at the lowest level at which everything fits, so
 * neither the order of the constraints nor their split among workers matters. */
#include "merge/clock/evidence.h"

enum { FINEST_BIN_SHIFT = 26, WALL_BIN_SHIFT = 33 }; /* 67 ms and 8.6 s */

struct clock_evidence {
    size_t limit;
    struct thinned_set sets[CONSTRAINT_KINDS];
    struct clock_detail detail;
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
    case CONSTRAINT_WALL:
        return are_times(constraint->wall.raw_ns, constraint->wall.unix_ns);
    case CONSTRAINT_MILESTONE:
        return are_times(constraint->milestone.left_ns, 0);
    default:
        return is_interval(constraint->log.first_ns, constraint->log.last_ns);
    }
}

static void summarise(struct clock_evidence *evidence, enum constraint_kind kind,
                      const struct constraint *constraint)
{
    struct thinned_set *set = &evidence->sets[kind];
    thinned_put(set, constraint);
    while (kind < CONSTRAINT_LOG && thinned_overflows(set, evidence->limit) &&
           set->level < CLOCK_MAX_SHIFT)
        thinned_raise(set, set->level + 1);
}

static void add(struct clock_evidence *evidence, enum constraint_kind kind,
                const struct constraint *constraint)
{
    if (!is_possible(kind, constraint))
        return;
    summarise(evidence, kind, constraint);
    if (kind <= CONSTRAINT_MESSAGES)
        detail_add(&evidence->detail, kind, constraint);
}

struct clock_evidence *clock_evidence_new(size_t limit)
{
    struct clock_evidence *evidence = memory_zeroed(1, sizeof *evidence);
    evidence->limit = limit;
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++)
        evidence->sets[kind].kind = kind;
    evidence->sets[CONSTRAINT_PING].level = FINEST_BIN_SHIFT;
    evidence->sets[CONSTRAINT_MESSAGES].level = FINEST_BIN_SHIFT;
    evidence->sets[CONSTRAINT_WALL].level = WALL_BIN_SHIFT;
    detail_begin(&evidence->detail);
    return evidence;
}

void clock_evidence_free(struct clock_evidence *evidence)
{
    if (!evidence)
        return;
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++)
        thinned_clear(&evidence->sets[kind]);
    detail_free(&evidence->detail);
    free(evidence);
}

void clock_add_log(struct clock_evidence *evidence, int clock, int64_t first_ns, int64_t last_ns,
                   const struct log_process *process)
{
    add(evidence, CONSTRAINT_LOG, &(struct constraint){clock, clock, .words = {first_ns, last_ns}});
    clock_add_wall(evidence, clock, process->raw_ns, process->unix_ns);
}

void clock_add_wall(struct clock_evidence *evidence, int clock, int64_t raw_ns, int64_t unix_ns)
{
    add(evidence, CONSTRAINT_WALL, &(struct constraint){clock, clock, .words = {raw_ns, unix_ns}});
}

void clock_add_milestone(struct clock_evidence *evidence, int clock, enum log_role role,
                         int64_t left_ns)
{
    add(evidence, CONSTRAINT_MILESTONE,
        &(struct constraint){clock, clock, .words = {role, left_ns}});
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
    struct constraint constraint = {
        sender, receiver, .messages = {{&point, 1, 1}, 1, (uint64_t)max64(blocked_ns, 0)}};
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

void clock_evidence_combine(struct clock_evidence *evidence, struct clock_evidence *other)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++) {
        thinned_raise(&evidence->sets[kind], other->sets[kind].level);
        VEC_EACH (&other->sets[kind].constraints, constraint)
            summarise(evidence, kind, constraint);
    }
    detail_take_over(&evidence->detail, &other->detail);
    clock_evidence_free(other);
}

/* For each kind: its level, a count and the constraints. */
void clock_evidence_pack(const struct clock_evidence *evidence, struct parcel *parcel)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++) {
        struct constraint_list constraints = thinned_sorted(&evidence->sets[kind], SIZE_MAX);
        parcel_put_number(parcel, evidence->sets[kind].level);
        parcel_put_number(parcel, (int64_t)constraints.count);
        VEC_EACH (&constraints, constraint)
            constraint_pack(kind, constraint, parcel);
        VEC_FREE(&constraints);
    }
}

void clock_evidence_unpack(struct clock_evidence *evidence, struct parcel *parcel)
{
    struct parcel points = {0};
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++) {
        thinned_raise(&evidence->sets[kind], (int)parcel_take_number(parcel));
        for (int64_t count = parcel_take_number(parcel); count > 0; count--) {
            struct constraint constraint = constraint_unpack(kind, parcel, &points);
            summarise(evidence, kind, &constraint);
        }
    }
    parcel_free(&points);
}

bool clock_evidence_give_detail(struct clock_evidence *evidence, struct parcel *parcel)
{
    return detail_give(&evidence->detail, parcel);
}

void clock_evidence_take_detail(struct clock_evidence *evidence, struct parcel *parcel)
{
    detail_take(&evidence->detail, parcel);
}

/* The solver's view */

void constraints_sort(const struct clock_evidence *evidence, size_t clock_count,
                      struct constraints *constraints)
{
    for (int kind = 0; kind < CONSTRAINT_KINDS; kind++)
        constraints->of[kind] = thinned_sorted(&evidence->sets[kind], clock_count);
    constraints->bin_shift = evidence->sets[CONSTRAINT_MESSAGES].level;
    constraints->ping_shift = evidence->sets[CONSTRAINT_PING].level;
    constraints->member_level = evidence->sets[CONSTRAINT_MEMBER].level;
    constraints->limit = evidence->limit;
    constraints->detail = &evidence->detail;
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
