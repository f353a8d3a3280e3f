/* The links that collectives make. */
#include "analysis/model/links.h"
#include "base/map.h"
#include "engine/pool.h"

/* A scan's member awaits all lower ranks. To stay linear it is linked to this many of them, and
 * to the last of all to come. Its wait is then exact, and its replay nearly so. */
enum { SCAN_NEIGHBORS = 8, GRAIN_ROWS = 1 << 16 };

/* One rank's part in a collective, by rows of /mpi. */
struct part {
    int64_t collective, made, start, done;
    int64_t comm, position; /* its rank in a scan; its entry time among neighbours */
};

struct linker {
    struct run *run;
    VEC(struct part) scans, exchanges;
};

/* What one thread needs to find parts. */
struct finder {
    struct linker *linker;
    struct cursor peers, comms;
    int64_t group_count;
};

static const struct link no_link = {0, LINK_AWAITS_NOTHING};

static struct finder finder_start(struct linker *linker)
{
    return (struct finder){linker, timeline_cursor(linker->run->timeline, COL_MPI_PEER),
                           timeline_cursor(linker->run->timeline, COL_MPI_COMM)};
}

static void finder_finish(struct finder *finder)
{
    struct links *links = finder->linker->run->links;
    pool_lock();
    links->group_count = max64(links->group_count, finder->group_count);
    pool_unlock();
    cursor_free(&finder->peers);
    cursor_free(&finder->comms);
}

static struct link rooted_link(struct finder *finder, struct part part, enum call_role role)
{
    int64_t root = cursor_at(&finder->peers, part.made);
    bool is_root = root == run_rank_of(finder->linker->run, part.made);
    if (root < 0)
        return no_link; /* a bystander in an intercommunicator's root group */
    if (role == CALL_ALL_TO_ONE)
        return (struct link){part.collective, is_root ? WAIT_EARLY_REDUCE : LINK_AWAITS_NOTHING,
                             true};
    return (struct link){part.collective, is_root ? LINK_AWAITS_NOTHING : WAIT_LATE_BROADCAST,
                         is_root};
}

static struct link link_of(struct finder *finder, struct part part)
{
    const struct run *run = finder->linker->run;
    enum call_role role = run_point(run, part.made)->role;
    int64_t most = 4 * (run->mpi_points.count + timeline_rows(run->timeline, TABLE_COMPLETIONS));
    if (role < CALL_BARRIER || part.collective < 0 || part.collective > most || run->rank_count < 2)
        return no_link;
    finder->group_count = max64(finder->group_count, part.collective + 1);
    if (role == CALL_BARRIER || role == CALL_ALL_TO_ALL)
        return (struct link){part.collective, role == CALL_BARRIER ? WAIT_AT_BARRIER : WAIT_AT_NXN,
                             true};
    if (role < CALL_SCAN)
        return rooted_link(finder, part, role);
    part.comm = cursor_at(&finder->comms, part.made);
    part.position = run_get(run, COL_MPI_START, part.start);
    pool_lock();
    if (role == CALL_SCAN)
        VEC_PUSH(&finder->linker->scans, part);
    else
        VEC_PUSH(&finder->linker->exchanges, part);
    pool_unlock();
    return no_link;
}

static int64_t blocking_link(struct finder *finder, struct cursor *collectives, int64_t row)
{
    const struct point *point = run_point(finder->linker->run, row);
    if (point->role < CALL_BARRIER || !point->blocks)
        return -1;
    struct link link = link_of(finder, (struct part){cursor_at(collectives, row), row, row, row});
    return link.joins || link.kind != LINK_AWAITS_NOTHING ? link_encode(link) : -1;
}

static void link_blocking(void *context, struct rows rows)
{
    struct finder finder = finder_start(context);
    struct run *run = finder.linker->run;
    struct cursor collectives = timeline_cursor(run->timeline, COL_MPI_COLLECTIVE);
    for (int64_t first = rows.first; first < rows.end; first += PACKED_BLOCK) {
        int64_t links[PACKED_BLOCK];
        for (int64_t row = first; row < min64(rows.end, first + PACKED_BLOCK); row++)
            links[row - first] = blocking_link(&finder, &collectives, row);
        packed_set_block(&run->links->own, first, links);
    }
    cursor_free(&collectives);
    finder_finish(&finder);
}

/* A rank joins at the call that starts its part, and waits in the one that completes it. */
static void link_nonblocking(struct linker *linker, struct link_batch *batch)
{
    struct timeline *timeline = linker->run->timeline;
    struct finder finder = finder_start(linker);
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_COMPLETIONS); row++) {
        struct part part = {timeline_value(timeline, COL_COMPLETIONS_COLLECTIVE, row),
                            timeline_value(timeline, COL_COMPLETIONS_MADE, row),
                            timeline_value(timeline, COL_COMPLETIONS_START, row),
                            timeline_value(timeline, COL_COMPLETIONS_DONE, row)};
        struct link link = part.made < 0 || part.start < 0 ? no_link : link_of(&finder, part);
        if (link.joins)
            link_batch_add(batch, part.start,
                           (struct link){link.target, LINK_AWAITS_NOTHING, true});
        if (link.kind != LINK_AWAITS_NOTHING && part.done >= 0)
            link_batch_add(batch, part.done, (struct link){link.target, link.kind});
    }
    finder_finish(&finder);
}

static uint64_t member_key(int64_t comm, int64_t rank)
{
    return (uint64_t)comm << 32 | (uint32_t)rank;
}

static void learn_positions(struct timeline *timeline, int64_t comm, struct map *positions)
{
    int64_t first = timeline_value(timeline, COL_COMMS_FIRST, comm);
    int64_t size =
        min64(timeline_value(timeline, COL_COMMS_SIZE, comm), timeline_rows(timeline, TABLE_RANKS));
    for (int64_t i = 0; first >= 0 && i < size; i++)
        map_at(positions, member_key(comm, timeline_value(timeline, COL_MEMBERS_RANK, first + i)),
               i);
}

static void place_scans(struct linker *linker)
{
    struct map positions = {0};
    VEC_EACH (&linker->scans, part) {
        int64_t rank = run_rank_of(linker->run, part->made);
        if (!map_find(&positions, member_key(part->comm, rank)))
            learn_positions(linker->run->timeline, part->comm, &positions);
        part->position = *map_at(&positions, member_key(part->comm, rank), rank);
    }
    map_free(&positions);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    if (a->collective != b->collective)
        return COMPARE(a->collective, b->collective);
    return a->position != b->position ? COMPARE(a->position, b->position)
                                      : COMPARE(a->start, b->start);
}

static void link_scans(struct linker *linker, struct link_batch *batch)
{
    place_scans(linker);
    VEC_SORT(&linker->scans, compare_parts);
    const struct part *parts = linker->scans.items;
    int64_t first = 0, last_to_come = 0;
    for (int64_t i = 0; i < (int64_t)linker->scans.count; i++) {
        if (parts[i].collective != parts[first].collective)
            first = last_to_come = i;
        int64_t nearest = max64(first, i - SCAN_NEIGHBORS);
        for (int64_t lower = nearest; lower < i && parts[i].done >= 0; lower++)
            link_batch_add(batch, parts[i].done,
                           (struct link){parts[lower].start, WAIT_EARLY_SCAN});
        if (last_to_come < nearest && parts[i].done >= 0)
            link_batch_add(batch, parts[i].done,
                           (struct link){parts[last_to_come].start, WAIT_EARLY_SCAN});
        if (run_get(linker->run, COL_MPI_START, parts[i].start) >
            run_get(linker->run, COL_MPI_START, parts[last_to_come].start))
            last_to_come = i;
    }
}

/* How many of a collective's parts, in order of entry, had been entered by then. */
static size_t entered_by(const struct part *parts, size_t count, int64_t ns)
{
    size_t entered = 0;
    while (entered < count) {
        size_t middle = (entered + count) / 2;
        if (parts[middle].position <= ns)
            entered = middle + 1;
        else
            count = middle;
    }
    return entered;
}

/* Logs do not say who is whose neighbour. But a member returns soon after its last neighbour comes,
 * so that is taken to be the last other member to enter before it returned. */
static void link_exchange(const struct run *run, const struct part *parts, size_t count,
                          struct link_batch *batch)
{
    for (size_t i = 0; i < count; i++) {
        if (parts[i].done < 0)
            continue;
        size_t entered =
            entered_by(parts, count, run_period(run, COL_MPI_START, parts[i].done).end_ns);
        entered -= entered == i + 1;
        if (entered)
            link_batch_add(batch, parts[i].done,
                           (struct link){parts[entered - 1].start, WAIT_LATE_SENDER});
    }
}

static void link_exchanges(struct linker *linker, struct link_batch *batch)
{
    VEC_SORT(&linker->exchanges, compare_parts);
    const struct part *parts = linker->exchanges.items;
    for (size_t first = 0, end = 0; first < linker->exchanges.count; first = end) {
        while (end < linker->exchanges.count && parts[end].collective == parts[first].collective)
            end++;
        link_exchange(linker->run, parts + first, end - first, batch);
    }
}

void collectives_link(struct run *run)
{
    struct linker linker = {run};
    struct link_batch batch = {run->links};
    packed_reserve(&run->links->own, run->mpi_points.count);
    pool_for(run->mpi_points.count, GRAIN_ROWS, link_blocking, &linker);
    link_nonblocking(&linker, &batch);
    link_scans(&linker, &batch);
    link_exchanges(&linker, &batch);
    link_batch_flush(&batch);
    VEC_FREE(&linker.exchanges);
    VEC_FREE(&linker.scans);
}
