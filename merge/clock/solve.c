/* Lays out the maps, fits them to as much of the evidence as agrees, and says what is in doubt.
 *
 * An example, in microseconds. Host A is the reference, and host B's log runs from 0 to 3000 on its
 * own clock. B's offset is what must be added to its times to get A's. There are two constraints:
 *
 *     a ping      leaves B at 1000, reaches A at 6030, leaves A at 6040, reaches B at 1060
 *     a message   leaves A at 7020, reaches B at 2000
 *
 * Estimate (estimate.c). The ping's midpoints, 1030 and 6035, give an offset of 5005.
 *
 * Limit (graph.c). Nothing arrives before it leaves. So the offset is at most 6030 - 1000 = 5030 at
 * time 1000, at least 6040 - 1060 = 4980 at 1060, and at least 7020 - 2000 = 5020 at 2000. It
 * drifts by at most 0.2 in 1000, which carries each limit to all other times: at 3000 the offset
 * lies between 5019.8 and 5030.4.
 *
 * Fit (fit.c). 5005 is too low, so each breakpoint of B's map rises to its lower limit: that at 0
 * to 5019.6, and the next, at 67109, to 5006.9.
 *
 * Settle. The line between them has 5019.2 at 2000, where the message would still run backwards by
 * 0.8. The breakpoints are pushed up until it does not, which leaves 5020.9 there.
 *
 * Bound. The map is farthest from a limit at 3000, where it has 5020.7: the bound is 9.7.
 *
 * Had the message left at 7040, the offset would have to be both under 5030.2 and over 5040 at time
 * 2000. That is a contradiction, and the next attempt believes only the ping: 5005, within 25.4. */
#include "merge/clock/problem.h"

#ifndef MOST_BREAKPOINTS /* the fuzzer has fewer */
#define MOST_BREAKPOINTS (1 << 21)
#endif

/* Refined maps may have more, since only a stretch of them is in a graph at a time. */
enum { LEAST_SEGMENTS = 64, REFINED_FACTOR = 8, NAMED_HOSTS = 4 };

enum {
    PINGS = 1 << CONSTRAINT_PING,
    EVERYTHING = PINGS | 1 << CONSTRAINT_MEMBER | 1 << CONSTRAINT_MESSAGES
};

/* Crystals are within 100 ppm of their rate, so two differ by 200 ppm and a hair. A kernel that
 * misjudged the rate at boot can add some hundreds. */
#define USUAL_DRIFT 201e-6
#define WILD_DRIFT 1000e-6

/* Tried in order. Pings cannot be mismatched, so they decide whom to believe. */
static const struct fit_attempt {
    unsigned kinds;
    double drift;
    const char *outcome;
} attempts[] = {
    {EVERYTHING, USUAL_DRIFT, NULL},
    {PINGS, USUAL_DRIFT, "some MPI calls must be wrongly matched, so only the pings are trusted"},
    {EVERYTHING, WILD_DRIFT, "it fits if clocks drift apart by up to 1000 ppm, not the usual 200"},
    {PINGS, WILD_DRIFT, "only the pings are trusted, with a drift of up to 1000 ppm"},
    {0, WILD_DRIFT,
     "a clock jumped or some MPI calls are wrongly matched, so none of it is trusted"},
};

struct solver {
    struct clock_problem problem;
    struct fit_result result;
    int64_t shortfall_ns; /* the most by which a message may run backwards */
    const char *const *hosts;
    VEC(char *) notes;
};

static void span_include(struct clock_span *span, int64_t a_ns, int64_t b_ns)
{
    span->first_ns = min64(span->first_ns, min64(a_ns, b_ns));
    span->last_ns = max64(span->last_ns, max64(a_ns, b_ns));
}

static struct clock_span *empty_spans(int count)
{
    struct clock_span *spans = memory_zeroed((size_t)count, sizeof *spans);
    for (int i = 0; i < count; i++)
        spans[i] = (struct clock_span){CLOCK_MAX_NS, 0};
    return spans;
}

static void include_constraints(const struct constraints *constraints, struct clock_span *spans)
{
    VEC_EACH (&constraints->of[CONSTRAINT_PING], constraint) {
        span_include(&spans[constraint->clock], constraint->ping.sent_ns,
                     constraint->ping.returned_ns);
        span_include(&spans[constraint->peer], constraint->ping.arrived_ns,
                     constraint->ping.answered_ns);
    }
    VEC_EACH (&constraints->of[CONSTRAINT_MEMBER], constraint)
        span_include(&spans[constraint->clock], constraint->member.entered_ns,
                     constraint->member.left_ns);
    VEC_EACH (&constraints->of[CONSTRAINT_MESSAGES],
              constraint) { /* all of a group lie in the same segments */
        struct hull_point any = constraint->messages.hull.points[0];
        span_include(&spans[constraint->clock], any.sent_ns, any.sent_ns);
        span_include(&spans[constraint->peer], any.received_ns, any.received_ns);
    }
}

static int64_t most_segments(const struct clock_problem *problem)
{
    return max64(MOST_BREAKPOINTS / problem->clock_count, LEAST_SEGMENTS);
}

/* Breakpoints lie on the borders of the bins in which messages were grouped. */
static void lay_out_maps(struct clock_problem *problem)
{
    struct clock_span *covered = empty_spans(problem->clock_count);
    problem->logged = empty_spans(problem->clock_count);
    VEC_EACH (&problem->constraints.of[CONSTRAINT_LOG], constraint)
        covered[constraint->clock] = problem->logged[constraint->clock] =
            (struct clock_span){constraint->log.first_ns, constraint->log.last_ns};
    include_constraints(&problem->constraints, covered);
    problem->maps = memory_zeroed((size_t)problem->clock_count, sizeof *problem->maps);
    for (int clock = 0; clock < problem->clock_count; clock++)
        problem->maps[clock] = clock_map_covering(covered[clock], problem->constraints.bin_shift,
                                                  most_segments(problem));
    free(covered);
}

static void append(char **text, char *more)
{
    char *longer = memory_format("%s%s", *text ? *text : "", more);
    free(*text);
    free(more);
    *text = longer;
}

/* "n1, n2, n3, n4 and 12 more", or NULL if none is chosen. */
static char *name_hosts(const struct solver *solver, const bool *chosen)
{
    char *names = NULL;
    int count = 0;
    for (int clock = 0; clock < solver->problem.clock_count; clock++)
        if (chosen[clock] && ++count <= NAMED_HOSTS)
            append(&names, memory_format("%s%s", names ? ", " : "", solver->hosts[clock]));
    if (count > NAMED_HOSTS)
        append(&names, memory_format(" and %d more", count - NAMED_HOSTS));
    return names;
}

static bool try_fit(struct solver *solver, const struct fit_attempt *attempt)
{
    struct clock_problem *problem = &solver->problem;
    bool refines = attempt->kinds && refine_is_needed(problem);
    struct fit_terms terms = {attempt->kinds, attempt->drift, !refines};
    if (!fit_maps(problem, terms, &solver->result))
        return false;
    if (refines)
        return refine_maps(problem, terms, REFINED_FACTOR * most_segments(problem), &solver->result,
                           &solver->shortfall_ns);
    VEC_EACH (&problem->constraints.of[CONSTRAINT_MESSAGES], group)
        solver->shortfall_ns = max64(solver->shortfall_ns, settle_shortfall_ns(problem, group));
    return true;
}

static const struct fit_attempt *fit_what_agrees(struct solver *solver)
{
    bool has_pings = solver->problem.constraints.of[CONSTRAINT_PING].count > 0;
    const struct fit_attempt *attempt = attempts;
    for (; attempt < attempts + COUNT_OF(attempts) - 1; attempt++)
        if ((has_pings || attempt->kinds != PINGS) && try_fit(solver, attempt))
            return attempt;
    try_fit(solver, attempt);
    return attempt;
}

static void note_contradiction(struct solver *solver, const struct fit_attempt *attempt)
{
    char *hosts = name_hosts(solver, solver->result.involved);
    VEC_PUSH(&solver->notes,
             memory_format("the evidence on the clocks of %s contradicts itself: %s",
                           hosts ? hosts : "the hosts", attempt->outcome));
    free(hosts);
}

/* Takes the bound from the clocks that have so many limits, or fewer and still a bound. */
static void withdraw_bounds(struct solver *solver, int limits, const char *reason)
{
    const struct clock_problem *problem = &solver->problem;
    bool *chosen = memory_zeroed((size_t)problem->clock_count, sizeof *chosen);
    for (int clock = 0; clock < problem->clock_count; clock++) {
        const struct clock_map *map = &problem->maps[clock];
        if (clock == problem->reference || solver->result.limits[clock] > limits ||
            map->error_ns[0] < 0)
            continue;
        for (int64_t segment = 0; segment < map->segments; segment++)
            map->error_ns[segment] = -1;
        chosen[clock] = problem->logged[clock].first_ns <= problem->logged[clock].last_ns;
    }
    char *hosts = name_hosts(solver, chosen);
    if (hosts)
        VEC_PUSH(&solver->notes, memory_format("times on %s have no error bound against %s: %s",
                                               hosts, solver->hosts[problem->reference], reason));
    free(hosts);
    free(chosen);
}

static void note_doubts(struct solver *solver, const struct fit_attempt *attempt)
{
    if (attempt->outcome) {
        /* Without pings, wild drift is only one way to explain the contradiction. */
        bool has_pings = solver->problem.constraints.of[CONSTRAINT_PING].count > 0;
        note_contradiction(solver, attempt);
        withdraw_bounds(solver, has_pings ? 1 : 2, "nothing trustworthy links them");
    }
    withdraw_bounds(solver, 0,
                    "no ping, message or collective links them, so they follow the wall clock, "
                    "unless MPI_Init and MPI_Finalize both show it to be wrong");
    withdraw_bounds(solver, 1,
                    "there were no pings, and messages ran only one way, so they follow the wall "
                    "clock as far as those allow");

    if (solver->shortfall_ns > 0)
        VEC_PUSH(&solver->notes,
                 memory_format("some messages may seem to arrive up to %lld us before they were "
                               "sent, because the clocks could not be aligned more closely",
                               (long long)(solver->shortfall_ns / 1000) + 1));
}

struct clock_solution *clock_solve(const struct clock_evidence *evidence, const char *const *hosts,
                                   size_t clock_count, int reference)
{
    struct clock_solution *solution = memory_zeroed(1, sizeof *solution);
    if (clock_count == 0)
        return solution;
    struct solver solver = {
        .problem = {.clock_count = (int)clock_count, .reference = reference},
        .result = {memory_zeroed(clock_count, sizeof(int)),
                   memory_zeroed(clock_count, sizeof(bool))},
        .hosts = hosts,
    };
    constraints_sort(evidence, clock_count, &solver.problem.constraints);
    lay_out_maps(&solver.problem);
    note_doubts(&solver, fit_what_agrees(&solver));

    *solution = (struct clock_solution){solver.problem.maps, clock_count, solver.notes.items,
                                        solver.notes.count};
    constraints_free(&solver.problem.constraints);
    free(solver.problem.logged);
    free(solver.result.limits);
    free(solver.result.involved);
    return solution;
}

/* The solution */

void clock_solution_free(struct clock_solution *solution)
{
    if (!solution)
        return;
    clock_maps_free(solution->maps, solution->clock_count);
    for (size_t i = 0; i < solution->note_count; i++)
        free(solution->notes[i]);
    free(solution->notes);
    free(solution);
}

void clock_solution_pack(const struct clock_solution *solution, struct parcel *parcel)
{
    parcel_put_number(parcel, (int64_t)solution->clock_count);
    for (size_t clock = 0; clock < solution->clock_count; clock++) {
        const struct clock_map *map = &solution->maps[clock];
        parcel_put_number(parcel, map->first_ns);
        parcel_put_number(parcel, map->shift);
        parcel_put_number(parcel, map->segments);
        parcel_put(parcel, map->offset_ns, (size_t)(map->segments + 1) * sizeof(int64_t));
        parcel_put(parcel, map->error_ns, (size_t)map->segments * sizeof(int64_t));
    }
    parcel_put_number(parcel, (int64_t)solution->note_count);
    for (size_t i = 0; i < solution->note_count; i++)
        parcel_put_text(parcel, solution->notes[i]);
}

struct clock_solution *clock_solution_unpack(struct parcel *parcel)
{
    struct clock_solution *solution = memory_zeroed(1, sizeof *solution);
    solution->clock_count = (size_t)parcel_take_number(parcel);
    solution->maps = memory_zeroed(solution->clock_count, sizeof *solution->maps);
    for (size_t clock = 0; clock < solution->clock_count; clock++) {
        struct clock_map *map = &solution->maps[clock];
        map->first_ns = parcel_take_number(parcel);
        map->shift = parcel_take_number(parcel);
        map->segments = parcel_take_number(parcel);
        map->offset_ns = parcel_take_array(parcel, (size_t)map->segments + 1, sizeof(int64_t));
        map->error_ns = parcel_take_array(parcel, (size_t)map->segments, sizeof(int64_t));
    }
    solution->note_count = (size_t)parcel_take_number(parcel);
    solution->notes = memory_zeroed(solution->note_count, sizeof *solution->notes);
    for (size_t i = 0; i < solution->note_count; i++)
        solution->notes[i] = memory_copy_text(parcel_take_text(parcel));
    return solution;
}
