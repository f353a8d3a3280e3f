/* Lays out the maps, fits them to as much of the evidence as agrees, and says what is in doubt. */
#include <sys/param.h>

#include "merge/clock/problem.h"

#ifndef MOST_KNOTS /* the fuzzer has fewer */
#define MOST_KNOTS (1 << 21)
#endif

enum { LEAST_SEGMENTS = 64, NAMED_HOSTS = 4 };

enum { PINGS = 1 << CLUE_PING, EVERYTHING = PINGS | 1 << CLUE_MEMBER | 1 << CLUE_MESSAGES };

/* Crystals are within 100 ppm of their rate, so two differ by 200 ppm and a hair. A kernel that
 * misjudged the rate at boot can add some hundreds. */
#define USUAL_DRIFT 201e-6
#define WILD_DRIFT 1000e-6

/* Tried in order. Pings cannot be mismatched, so they decide whom to believe. */
static const struct attempt {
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
    struct problem problem;
    struct verdict verdict;
    const char *const *hosts;
    VEC(char *) notes;
};

static void span_include(struct span *span, int64_t a_ns, int64_t b_ns)
{
    span->first_ns = MIN(span->first_ns, MIN(a_ns, b_ns));
    span->last_ns = MAX(span->last_ns, MAX(a_ns, b_ns));
}

static struct span *empty_spans(int count)
{
    struct span *spans = memory_zeroed((size_t)count, sizeof *spans);
    for (int i = 0; i < count; i++)
        spans[i] = (struct span){CLOCK_MAX_NS, 0};
    return spans;
}

static void include_clues(const struct clues *clues, struct span *spans)
{
    VEC_EACH (&clues->of[CLUE_PING], clue) {
        span_include(&spans[clue->clock], clue->ping.sent_ns, clue->ping.returned_ns);
        span_include(&spans[clue->peer], clue->ping.arrived_ns, clue->ping.answered_ns);
    }
    VEC_EACH (&clues->of[CLUE_MEMBER], clue)
        span_include(&spans[clue->clock], clue->member.entered_ns, clue->member.left_ns);
    VEC_EACH (&clues->of[CLUE_MESSAGES], clue) { /* all of a group lie in the same segments */
        struct hull_point any = clue->messages.hull.points[0];
        span_include(&spans[clue->clock], any.sent_ns, any.sent_ns);
        span_include(&spans[clue->peer], any.received_ns, any.received_ns);
    }
}

/* Knots lie on the borders of the windows in which messages were grouped. */
static struct clock_map blank_map(const struct problem *problem, struct span span)
{
    int64_t most = MAX(MOST_KNOTS / problem->clock_count, LEAST_SEGMENTS);
    struct clock_map map = {.shift = problem->clues.window_shift};
    span.first_ns = MIN(span.first_ns, span.last_ns);
    while ((span.last_ns - span.first_ns) >> map.shift > most)
        map.shift++;
    map.first_ns = span.first_ns >> map.shift << map.shift;
    map.segments = ((span.last_ns - map.first_ns) >> map.shift) + 1;
    map.offset_ns = memory_zeroed((size_t)map.segments + 1, sizeof *map.offset_ns);
    map.error_ns = memory_zeroed((size_t)map.segments, sizeof *map.error_ns);
    return map;
}

static void lay_out_maps(struct problem *problem)
{
    struct span *covered = empty_spans(problem->clock_count);
    problem->logged = empty_spans(problem->clock_count);
    VEC_EACH (&problem->clues.of[CLUE_LOG], clue)
        covered[clue->clock] = problem->logged[clue->clock] =
            (struct span){clue->log.first_ns, clue->log.last_ns};
    include_clues(&problem->clues, covered);
    problem->maps = memory_zeroed((size_t)problem->clock_count, sizeof *problem->maps);
    for (int clock = 0; clock < problem->clock_count; clock++)
        problem->maps[clock] = blank_map(problem, covered[clock]);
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

static const struct attempt *fit_what_agrees(struct solver *solver)
{
    bool has_pings = solver->problem.clues.of[CLUE_PING].count > 0;
    const struct attempt *attempt = attempts;
    for (; attempt < attempts + COUNT_OF(attempts) - 1; attempt++)
        if ((has_pings || attempt->kinds != PINGS) &&
            fit_maps(&solver->problem, attempt->kinds, attempt->drift, &solver->verdict))
            return attempt;
    fit_maps(&solver->problem, attempt->kinds, attempt->drift, &solver->verdict);
    return attempt;
}

static void note_contradiction(struct solver *solver, const struct attempt *attempt)
{
    char *hosts = name_hosts(solver, solver->verdict.involved);
    VEC_PUSH(&solver->notes,
             memory_format("the evidence on the clocks of %s contradicts itself: %s",
                           hosts ? hosts : "the hosts", attempt->outcome));
    free(hosts);
}

/* Takes the bound from the clocks that have so many limits, or fewer and still a bound. */
static void withdraw_bounds(struct solver *solver, int limits, const char *reason)
{
    const struct problem *problem = &solver->problem;
    bool *chosen = memory_zeroed((size_t)problem->clock_count, sizeof *chosen);
    for (int clock = 0; clock < problem->clock_count; clock++) {
        const struct clock_map *map = &problem->maps[clock];
        if (clock == problem->reference || solver->verdict.limits[clock] > limits ||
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

static void note_doubts(struct solver *solver, const struct attempt *attempt)
{
    if (attempt->outcome) {
        /* Without pings, wild drift is only one way to explain the contradiction. */
        bool has_pings = solver->problem.clues.of[CLUE_PING].count > 0;
        note_contradiction(solver, attempt);
        withdraw_bounds(solver, has_pings ? 1 : 2, "nothing trustworthy links them");
    }
    withdraw_bounds(solver, 0,
                    "no ping, message or collective links them, so they follow the wall clock, "
                    "which may be off by milliseconds");
    withdraw_bounds(solver, 1, "there were no pings, and messages ran only one way");

    int64_t shortfall_ns = settle_shortfall_ns(&solver->problem);
    if (shortfall_ns > 0)
        VEC_PUSH(&solver->notes,
                 memory_format("some messages may seem to arrive up to %lld us before they were "
                               "sent, because the clocks could not be aligned more closely",
                               (long long)(shortfall_ns / 1000) + 1));
}

struct clock_solution *clock_solve(const struct clock_evidence *evidence, const char *const *hosts,
                                   size_t clock_count, int reference)
{
    struct clock_solution *solution = memory_zeroed(1, sizeof *solution);
    if (clock_count == 0)
        return solution;
    struct solver solver = {
        .problem = {.clock_count = (int)clock_count, .reference = reference},
        .verdict = {memory_zeroed(clock_count, sizeof(int)),
                    memory_zeroed(clock_count, sizeof(bool))},
        .hosts = hosts,
    };
    clues_sort(evidence, clock_count, &solver.problem.clues);
    lay_out_maps(&solver.problem);
    note_doubts(&solver, fit_what_agrees(&solver));

    *solution = (struct clock_solution){solver.problem.maps, clock_count, solver.notes.items,
                                        solver.notes.count};
    clues_free(&solver.problem.clues);
    free(solver.problem.logged);
    free(solver.verdict.limits);
    free(solver.verdict.involved);
    return solution;
}
