/* Keeps a long run's clocks as accurate as a short run's. The summary of the whole run gives rough
 * maps, with bounds that are true but wide. They are good enough to sort the detail into cells of
 * the reference clock's time. Then each stretch of cells that fits into memory is fitted again,
 * starting from those maps and bounds. A stretch begins with the last cell of the one before.
 *
 * Whenever a breakpoint moves, the bounds beside it grow by as much, so they hold at every step. */
#include "merge/clock/problem.h"

enum { CELL_SHIFT = 35, SETTLING_ROUNDS = 3 }; /* 34 s */

/* A bin of messages, which may begin in a cell and end after it, and as much again. */
#define MARGIN_NS (INT64_C(2) << DETAIL_MESSAGES_SHIFT)

struct cell {
    int64_t number;
    struct constraint_pile pile;
};

struct refinement {
    const struct clock_problem *rough;
    struct clock_problem fine; /* without constraints */
    struct fit_terms terms;
    struct fit_result *result;
    VEC(struct cell) cells;
    struct map cell_places;
    int message_shift;
    int64_t shortfall_ns;
};

/* The cells from `first` up to `end`, in memory. */
struct stretch {
    size_t first, end;
    unsigned kinds;
    struct thinned_set sets[DETAIL_KINDS];
};

bool refine_is_needed(const struct clock_problem *problem)
{
    const struct constraints *constraints = &problem->constraints;
    double bins = 0;
    for (const struct clock_map *map = problem->maps; map < problem->maps + problem->clock_count;
         map++)
        bins += (double)((map->segments << map->shift) >> DETAIL_MEMBER_SHIFT);
    return constraints->ping_shift > DETAIL_PING_SHIFT ||
           constraints->bin_shift > DETAIL_MESSAGES_SHIFT ||
           (constraints->member_level && (double)constraints->of[CONSTRAINT_MEMBER].count < bins);
}

/* Cells */

/* All parts of a bucket have the same. */
static int64_t bin_start_ns(enum constraint_kind kind, const struct constraint *constraint)
{
    int64_t raw_ns = kind == CONSTRAINT_PING     ? constraint->ping.sent_ns
                     : kind == CONSTRAINT_MEMBER ? constraint->member.left_ns
                                                 : constraint->messages.hull.points[0].sent_ns;
    int shift = detail_set(kind).level;
    return raw_ns >> shift << shift;
}

static void put_in_cell(struct refinement *refinement, enum constraint_kind kind,
                        const struct constraint *constraint)
{
    const struct clock_problem *rough = refinement->rough;
    if (constraint->clock >= rough->clock_count || constraint->peer >= rough->clock_count)
        return;
    int64_t ns =
        clock_to_reference(&rough->maps[constraint->clock], bin_start_ns(kind, constraint));
    int64_t number = clock_limit(ns) >> CELL_SHIFT, count = (int64_t)refinement->cells.count;
    int64_t place = *map_at(&refinement->cell_places, (uint64_t)number, count);
    if (place == count)
        VEC_PUSH(&refinement->cells, (struct cell){number});
    pile_add(&refinement->cells.items[place].pile, kind, constraint);
}

static void sort_detail(void *context, enum constraint_kind kind,
                        const struct constraint *constraint)
{
    struct refinement *refinement = context;
    if (kind != CONSTRAINT_MESSAGES || refinement->message_shift == DETAIL_MESSAGES_SHIFT)
        put_in_cell(refinement, kind, constraint);
}

static int compare_cells(const void *a, const void *b)
{
    return COMPARE(((const struct cell *)a)->number, ((const struct cell *)b)->number);
}

/* The summary's messages serve where their bins are the shorter ones. */
static void fill_cells(struct refinement *refinement)
{
    const struct constraints *summary = &refinement->rough->constraints;
    refinement->message_shift = (int)min64(summary->bin_shift, DETAIL_MESSAGES_SHIFT);
    detail_visit(summary->detail, sort_detail, refinement);
    if (refinement->message_shift < DETAIL_MESSAGES_SHIFT)
        VEC_EACH (&summary->of[CONSTRAINT_MESSAGES], group)
            put_in_cell(refinement, CONSTRAINT_MESSAGES, group);
    VEC_SORT(&refinement->cells, compare_cells);
    map_free(&refinement->cell_places);
}

/* Stretches */

static void add_to_stretch(void *context, enum constraint_kind kind,
                           const struct constraint *constraint)
{
    struct stretch *stretch = context;
    if (stretch->kinds & 1U << kind)
        thinned_put(&stretch->sets[kind], constraint);
}

static size_t stretch_size(const struct stretch *stretch)
{
    size_t size = 0;
    for (int kind = 0; kind < DETAIL_KINDS; kind++)
        size += stretch->sets[kind].constraints.count;
    return size;
}

/* Frees the stretch, and loads the next. It starts zeroed but for `kinds`. False after the last. */
static bool next_stretch(const struct refinement *refinement, struct stretch *stretch)
{
    size_t cells = refinement->cells.count, most = refinement->rough->constraints.limit / 4;
    for (int kind = 0; kind < DETAIL_KINDS; kind++) {
        thinned_clear(&stretch->sets[kind]);
        stretch->sets[kind] = detail_set(kind);
    }
    stretch->sets[CONSTRAINT_MESSAGES].level = refinement->message_shift;
    if (stretch->end == cells)
        return false;
    stretch->first = stretch->end = stretch->end ? stretch->end - 1 : 0;
    while (stretch->end < cells &&
           (stretch->end < stretch->first + 2 || stretch_size(stretch) < most))
        pile_visit(&refinement->cells.items[stretch->end++].pile, add_to_stretch, stretch);
    return true;
}

/* Parts of maps */

/* The segment that holds a time of the reference clock, or the nearest. */
static int64_t segment_of_time(const struct clock_map *map, int64_t reference_ns)
{
    int64_t segment = 0;
    for (int64_t left = map->segments; left > 1; left -= left / 2)
        if (clock_to_reference(map, breakpoint_ns(map, segment + left / 2)) <= reference_ns)
            segment += left / 2;
    return segment;
}

static struct clock_map copy_part(const struct clock_map *map, int64_t first, int64_t last)
{
    struct clock_map part =
        clock_map_covering((struct clock_span){breakpoint_ns(map, first), breakpoint_ns(map, last)},
                           map->shift, INT64_MAX);
    memcpy(part.offset_ns, map->offset_ns + first, (size_t)(part.segments + 1) * sizeof(int64_t));
    memcpy(part.error_ns, map->error_ns + first, (size_t)part.segments * sizeof(int64_t));
    return part;
}

/* Of all maps, the parts that cover this span of the reference clock. */
static struct clock_map *copy_parts(const struct clock_problem *problem, struct clock_span span)
{
    struct clock_map *parts = memory_zeroed((size_t)problem->clock_count, sizeof *parts);
    for (int clock = 0; clock < problem->clock_count; clock++) {
        const struct clock_map *map = &problem->maps[clock];
        int64_t first = segment_of_time(map, span.first_ns);
        parts[clock] = copy_part(map, first, max64(first, segment_of_time(map, span.last_ns)));
    }
    return parts;
}

/* Moves the map to the part's offsets, and widens its bounds by as much. */
static void move_to_part(const struct clock_map *map, const struct clock_map *part)
{
    int64_t first = segment_at(map, part->first_ns), left_ns = 0;
    for (int64_t i = 0; i <= part->segments + 1; i++) {
        int64_t right_ns = 0, segment = first + i - 1;
        if (i <= part->segments) {
            right_ns = llabs(clock_limit(part->offset_ns[i] - map->offset_ns[first + i]));
            map->offset_ns[first + i] = part->offset_ns[i];
        }
        if (segment >= 0 && segment < map->segments && (left_ns || right_ns))
            map->error_ns[segment] =
                min64(map->error_ns[segment] + max64(left_ns, right_ns) + 1, 2 * CLOCK_MAX_NS);
        left_ns = right_ns;
    }
}

/* Fitting */

static bool covers(const struct clock_map *map, int64_t a_ns, int64_t b_ns)
{
    return min64(a_ns, b_ns) >= map->first_ns &&
           max64(a_ns, b_ns) < breakpoint_ns(map, map->segments);
}

static bool is_covered(const struct clock_map *maps, enum constraint_kind kind,
                       const struct constraint *it)
{
    const struct clock_map *own = &maps[it->clock], *peer = &maps[it->peer];
    if (kind == CONSTRAINT_PING)
        return covers(own, it->ping.sent_ns, it->ping.returned_ns) &&
               covers(peer, it->ping.arrived_ns, it->ping.answered_ns);
    if (kind == CONSTRAINT_MEMBER)
        return covers(own, it->member.entered_ns, it->member.left_ns);
    struct hull_point any = it->messages.hull.points[0];
    return covers(own, any.sent_ns, any.sent_ns) && covers(peer, any.received_ns, any.received_ns);
}

/* What reaches out of the stretch lasted for half a minute or more, and so proves little. */
static void list_constraints(const struct stretch *stretch, struct clock_problem *problem)
{
    struct thinned_set members = {CONSTRAINT_MEMBER};
    VEC_EACH (&stretch->sets[CONSTRAINT_MEMBER].constraints, member)
        thinned_put(&members, member);
    for (int kind = 0; kind < DETAIL_KINDS; kind++) {
        struct constraint_list *list = &problem->constraints.of[kind];
        size_t kept = 0;
        *list =
            thinned_sorted(kind == CONSTRAINT_MEMBER ? &members : &stretch->sets[kind], SIZE_MAX);
        VEC_EACH (list, constraint)
            if (is_covered(problem->maps, kind, constraint))
                list->items[kept++] = *constraint;
        list->count = kept;
    }
    thinned_clear(&members);
}

static struct clock_span span_of(const struct refinement *refinement, const struct stretch *stretch)
{
    const struct cell *cells = refinement->cells.items;
    const int64_t cell_ns = INT64_C(1) << CELL_SHIFT;
    return (struct clock_span){stretch->first ? cells[stretch->first].number * cell_ns - MARGIN_NS
                                              : INT64_MIN,
                               stretch->end < refinement->cells.count
                                   ? (cells[stretch->end - 1].number + 1) * cell_ns + MARGIN_NS
                                   : INT64_MAX};
}

static void adopt_part(const struct clock_map *map, const struct clock_map *part)
{
    int64_t *error_ns = map->error_ns + segment_at(map, part->first_ns);
    move_to_part(map, part);
    for (int64_t i = 0; i < part->segments; i++)
        error_ns[i] = min64(error_ns[i], part->error_ns[i]);
}

static bool fit_stretch(const struct refinement *refinement, const struct stretch *stretch)
{
    const struct clock_problem *fine = &refinement->fine;
    size_t count = (size_t)fine->clock_count;
    struct clock_problem part = {.clock_count = fine->clock_count,
                                 .reference = fine->reference,
                                 .before = fine->maps,
                                 .logged = memory_zeroed(count, sizeof *part.logged),
                                 .maps = copy_parts(fine, span_of(refinement, stretch))};
    for (size_t clock = 0; clock < count; clock++) {
        const struct clock_map *map = &part.maps[clock];
        part.logged[clock] = (struct clock_span){
            max64(fine->logged[clock].first_ns, map->first_ns),
            min64(fine->logged[clock].last_ns, breakpoint_ns(map, map->segments))};
        if (part.logged[clock].first_ns > part.logged[clock].last_ns)
            part.logged[clock] = (struct clock_span){CLOCK_MAX_NS, 0};
    }
    list_constraints(stretch, &part);
    bool possible = fit_maps(&part, refinement->terms, refinement->result);
    for (size_t clock = 0; possible && clock < count; clock++)
        adopt_part(&fine->maps[clock], &part.maps[clock]);
    constraints_free(&part.constraints);
    clock_maps_free(part.maps, count);
    free(part.logged);
    return possible;
}

static bool fit_stretches(const struct refinement *refinement)
{
    bool possible = true;
    for (struct stretch stretch = {.kinds = refinement->terms.kinds};
         next_stretch(refinement, &stretch);)
        if (!(possible = fit_stretch(refinement, &stretch)))
            stretch.end = refinement->cells.count;
    return possible;
}

/* Settling */

static void add_shortfall(void *context, enum constraint_kind kind, const struct constraint *group)
{
    struct refinement *refinement = context;
    if (kind == CONSTRAINT_MESSAGES)
        refinement->shortfall_ns =
            max64(refinement->shortfall_ns, settle_shortfall_ns(&refinement->fine, group));
}

static int64_t measure_shortfall_ns(struct refinement *refinement)
{
    refinement->shortfall_ns = 0;
    VEC_EACH (&refinement->cells, cell)
        pile_visit(&cell->pile, add_shortfall, refinement);
    return refinement->shortfall_ns;
}

/* On the whole maps, since a message may be received hours later. */
static void settle_stretches(const struct refinement *refinement)
{
    struct clock_problem settled = refinement->fine;
    settled.maps = copy_parts(&refinement->fine, (struct clock_span){INT64_MIN, INT64_MAX});
    for (struct stretch stretch = {.kinds = 1U << CONSTRAINT_MESSAGES};
         next_stretch(refinement, &stretch);) {
        struct constraint_list groups =
            thinned_sorted(&stretch.sets[CONSTRAINT_MESSAGES], SIZE_MAX);
        settled.constraints.of[CONSTRAINT_MESSAGES] = groups;
        settle_offsets(&settled);
        VEC_FREE(&groups);
    }
    for (int clock = 0; clock < settled.clock_count; clock++)
        move_to_part(&refinement->fine.maps[clock], &settled.maps[clock]);
    clock_maps_free(settled.maps, (size_t)settled.clock_count);
}

/* The whole */

/* The same lines, with more breakpoints on them. */
static struct clock_map subdivide(const struct clock_map *rough, int64_t most_segments)
{
    struct clock_span span = {rough->first_ns, breakpoint_ns(rough, rough->segments) - 1};
    struct clock_map map =
        clock_map_covering(span, min64(rough->shift, DETAIL_MESSAGES_SHIFT), most_segments);
    for (int64_t i = 0; i <= map.segments; i++)
        map.offset_ns[i] = clock_offset(rough, breakpoint_ns(&map, i));
    for (int64_t i = 0; i < map.segments; i++) {
        int64_t error_ns = rough->error_ns[segment_at(rough, breakpoint_ns(&map, i))];
        map.error_ns[i] = error_ns ? error_ns + 1 : 0; /* 1 for the rounding */
    }
    return map;
}

bool refine_maps(struct clock_problem *problem, struct fit_terms terms, int64_t most_segments,
                 struct fit_result *result, int64_t *shortfall_ns)
{
    size_t count = (size_t)problem->clock_count;
    struct refinement refinement = {problem, *problem, terms, result};
    refinement.fine.constraints = (struct constraints){0};
    refinement.fine.maps = memory_zeroed(count, sizeof *problem->maps);
    for (size_t clock = 0; clock < count; clock++)
        refinement.fine.maps[clock] = subdivide(&problem->maps[clock], most_segments);
    fill_cells(&refinement);

    bool possible = fit_stretches(&refinement);
    int rounds = terms.kinds & 1U << CONSTRAINT_MESSAGES ? SETTLING_ROUNDS : 0;
    while (possible && (*shortfall_ns = measure_shortfall_ns(&refinement)) > 0 && rounds--)
        settle_stretches(&refinement);

    VEC_EACH (&refinement.cells, cell)
        pile_free(&cell->pile);
    VEC_FREE(&refinement.cells);
    clock_maps_free(possible ? problem->maps : refinement.fine.maps, count);
    if (possible)
        problem->maps = refinement.fine.maps;
    return possible;
}
