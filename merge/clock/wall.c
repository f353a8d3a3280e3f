/* A clock's offset by the wall clocks, which is all there is for a host that nothing else aligns.
 *
 * Wall clocks are usually within milliseconds of each other, but one may be off by any amount. MPI
 * gives a check: hosts leave MPI_Init at about one time, and MPI_Finalize too. Neither is promised,
 * so it takes both to outvote the wall clock. Say that by the wall clocks a host leaves the one
 * 281 ms before the reference, and the other 277 ms before: it is then moved by 280 ms. At 281 and
 * 3 ms, or at 7 and 7 ms, it stays. */
#include "merge/clock/curve.h"
#include "merge/clock/problem.h"

/* How far apart hosts may leave those calls with nothing wrong. MPI_Init is the closer, and so has
 * more weight. Not all of it: the report estimates the error from what is left. */
#define INIT_SPREAD_NS INT64_C(30000000)
#define FINALIZE_SPREAD_NS INT64_C(150000000)

static int compare_with_clock(const void *clock, const void *constraint)
{
    return COMPARE(*(const int *)clock, ((const struct constraint *)constraint)->clock);
}

/* A part of the problem's own list. */
static struct constraint_list of_clock(const struct clock_problem *problem,
                                       enum constraint_kind kind, int clock)
{
    const struct constraint_list *all = &problem->constraints.of[kind];
    struct constraint_list part = {
        bsearch(&clock, all->items, all->count, sizeof *all->items, compare_with_clock)};
    while (part.items && part.items > all->items && part.items[-1].clock == clock)
        part.items--;
    while (part.items && part.items + part.count < all->items + all->count &&
           part.items[part.count].clock == clock)
        part.count++;
    return part;
}

/* Draws what must be added to the clock's times to get the wall clock's. */
static void draw_readings(const struct clock_problem *problem, int clock, double drift,
                          int64_t *offset_ns)
{
    struct constraint_list readings = of_clock(problem, CONSTRAINT_WALL, clock);
    struct curve samples = {0};
    VEC_EACH (&readings, it)
        VEC_PUSH(&samples,
                 (struct offset_sample){it->wall.raw_ns, it->wall.unix_ns - it->wall.raw_ns});
    if (!samples.count)
        VEC_PUSH(&samples, (struct offset_sample){0});
    curve_draw(&samples, drift, &problem->maps[clock], offset_ns);
    VEC_FREE(&samples);
}

/* -1 if it is not known. */
static int64_t exit_ns(const struct clock_problem *problem, int clock, enum log_role role)
{
    struct constraint_list milestones = of_clock(problem, CONSTRAINT_MILESTONE, clock);
    VEC_EACH (&milestones, it)
        if (it->milestone.role == role)
            return it->milestone.left_ns;
    return -1;
}

/* How much sooner than the reference the clock seems to leave; 0 if that is not known. */
static int64_t lead_ns(const struct clock_problem *problem, int clock, const struct clock_map *map,
                       enum log_role role)
{
    int64_t own_ns = exit_ns(problem, clock, role);
    int64_t reference_ns = exit_ns(problem, problem->reference, role);
    return own_ns < 0 || reference_ns < 0
               ? 0
               : clock_limit(reference_ns - clock_to_reference(map, own_ns));
}

static int64_t correction_ns(const struct clock_problem *problem, int clock,
                             const struct clock_map *map, double drift)
{
    int64_t first_ns = lead_ns(problem, clock, map, ROLE_INIT);
    int64_t last_ns = lead_ns(problem, clock, map, ROLE_FINALIZE);
    int64_t apart_ns = llabs(last_ns - first_ns), least_ns = min64(llabs(first_ns), llabs(last_ns));
    double drifted_ns = drift * (double)(map->segments << map->shift);
    bool agree = apart_ns < least_ns / 2 && (double)apart_ns < FINALIZE_SPREAD_NS + drifted_ns;
    return agree && least_ns > INIT_SPREAD_NS ? first_ns + (last_ns - first_ns) / 4 : 0;
}

void wall_draw(const struct clock_problem *problem, int clock, double drift, int64_t *offset_ns)
{
    enum { ROUNDS = 3 }; /* each leaves 1/5000 of the last one's error */
    struct clock_map own = problem->maps[clock], reference = problem->maps[problem->reference];
    own.offset_ns = offset_ns;
    reference.offset_ns = memory_zeroed((size_t)reference.segments + 1, sizeof(int64_t));
    draw_readings(problem, clock, drift, offset_ns);
    draw_readings(problem, problem->reference, drift, reference.offset_ns);
    for (int64_t i = 0; i <= own.segments; i++) {
        int64_t unix_ns = clock_limit(breakpoint_ns(&own, i) + offset_ns[i]);
        int64_t behind_ns = reference.offset_ns[0];
        for (int round = 0; round < ROUNDS; round++)
            behind_ns = clock_offset(&reference, unix_ns - behind_ns);
        offset_ns[i] = clock_limit(offset_ns[i] - behind_ns);
    }
    int64_t by_ns = correction_ns(problem, clock, &own, drift);
    for (int64_t i = 0; i <= own.segments; i++)
        offset_ns[i] = clock_limit(offset_ns[i] + by_ns);
    free(reference.offset_ns);
}
