#include "analysis/model/links.h"

#include "base/map.h"
#include "engine/pool.h"

enum { PAGE_ROWS = 1 << LINK_PAGE_BITS };

/* Links wait here until they are added to their pages together. */
struct link_batch {
    struct links *links;
    int count;
    struct {
        int64_t row, bits;
    } items[1024];
};

struct message_ends {
    int64_t send, send_done, recv_post, recv;
};

static int64_t page_count(const struct run *run)
{
    return run->mpi_points.count / PAGE_ROWS + 1;
}

static void link_batch_flush(struct link_batch *batch)
{
    pool_lock();
    for (int i = 0; i < batch->count; i++) {
        uint64_t row = batch->items[i].row;
        VEC_PUSH(&batch->links->pages[row / PAGE_ROWS], row << LINK_BITS | batch->items[i].bits);
    }
    pool_unlock();
    batch->count = 0;
}

static void link_batch_add(struct link_batch *batch, int64_t row, struct link link)
{
    if (batch->count == COUNT_OF(batch->items))
        link_batch_flush(batch);
    batch->items[batch->count].row = row;
    batch->items[batch->count++].bits = link_pack(link);
}

/* The links that messages make */

/* The probe that found the message, where the receiver's waiting then lies; or -1. */
static int64_t probe_of(const struct run *run, struct message_ends ends)
{
    if (log_role_has(run_point(run, ends.recv_post)->role, ROLE_PROBES))
        return ends.recv_post;
    int64_t row = ends.recv_post - 1;
    if (row < 0 || !log_role_has(run_point(run, row)->role, ROLE_PROBES) ||
        run_rank_of(run, row) != run_rank_of(run, ends.recv_post))
        return -1;
    bool was_sent =
        run_get(run, COL_MPI_START, ends.send) <= run_period(run, COL_MPI_START, row).end_ns;
    return was_sent ? row : -1;
}

/* An ordinary send is known to have needed its receive only if that was posted while the send was
 * being awaited. */
static bool awaited_receiver(const struct run *run, struct message_ends ends)
{
    struct period done = run_period(run, COL_MPI_START, ends.send_done);
    int64_t posted_ns = run_get(run, COL_MPI_START, ends.recv_post);
    if (ends.send >= 0 && run_point(run, ends.send)->synchronous)
        return true;
    if (ends.send >= 0 && run_point(run, ends.send_done)->polls)
        done.start_ns = run_get(run, COL_MPI_START, ends.send);
    return posted_ns > done.start_ns && posted_ns < done.end_ns;
}

static void link_message(const struct run *run, struct message_ends ends, bool any_probes,
                         struct link_batch *batch)
{
    if (ends.send >= 0 && ends.recv >= 0)
        link_batch_add(batch, ends.recv, (struct link){ends.send, WAIT_LATE_SENDER});
    int64_t probe = any_probes && ends.send >= 0 && ends.recv_post >= 0 ? probe_of(run, ends) : -1;
    if (probe >= 0)
        link_batch_add(batch, probe, (struct link){ends.send, WAIT_LATE_SENDER});
    if (ends.send_done >= 0 && ends.recv_post >= 0 && awaited_receiver(run, ends))
        link_batch_add(batch, ends.send_done, (struct link){ends.recv_post, WAIT_LATE_RECEIVER});
}

static void link_messages(void *context, struct rows part)
{
    const struct run *run = context;
    struct link_batch batch = {run->links};
    bool any_probes = false;
    VEC_EACH (&run->points, point)
        any_probes |= log_role_has(point->role, ROLE_PROBES);
    struct cursor sends = timeline_cursor(run->timeline, COL_MESSAGES_SEND);
    struct cursor send_dones = timeline_cursor(run->timeline, COL_MESSAGES_SEND_DONE);
    struct cursor recv_posts = timeline_cursor(run->timeline, COL_MESSAGES_RECV_POST);
    struct cursor recvs = timeline_cursor(run->timeline, COL_MESSAGES_RECV);
    for (int64_t row = part.first; row < part.end; row++) {
        struct message_ends ends = {cursor_at(&sends, row), cursor_at(&send_dones, row),
                                    cursor_at(&recv_posts, row), cursor_at(&recvs, row)};
        link_message(run, ends, any_probes, &batch);
    }
    link_batch_flush(&batch);
    cursor_free(&sends);
    cursor_free(&send_dones);
    cursor_free(&recv_posts);
    cursor_free(&recvs);
}

/* The links that collectives make */

/* A scan's member awaits all lower ranks. To stay linear it is linked to this many of them, and
 * to the last of all to come. Its wait is then exact, and its simulation nearly so. */
enum { SCAN_NEIGHBORS = 8 };

/* One rank's part in a collective, by rows of /mpi. */
struct collective_part {
    int64_t collective, made, start, done;
    int64_t comm, position; /* its rank in a scan; its entry time among neighbours */
};

struct linker {
    struct run *run;
    VEC(struct collective_part) scans, exchanges;
};

/* What one thread needs to find parts. */
struct part_finder {
    struct linker *linker;
    struct cursor peers, comms;
    int64_t group_count;
};

static const struct link no_link = {0, LINK_AWAITS_NOTHING};

static struct part_finder finder_start(struct linker *linker)
{
    return (struct part_finder){linker, timeline_cursor(linker->run->timeline, COL_MPI_PEER),
                                timeline_cursor(linker->run->timeline, COL_MPI_COMM)};
}

static void finder_finish(struct part_finder *finder)
{
    struct links *links = finder->linker->run->links;
    pool_lock();
    links->group_count = max64(links->group_count, finder->group_count);
    pool_unlock();
    cursor_free(&finder->peers);
    cursor_free(&finder->comms);
}

static struct link rooted_link(struct part_finder *finder, struct collective_part part,
                               enum log_role role)
{
    int64_t root = cursor_at(&finder->peers, part.made);
    bool is_root = root == run_rank_of(finder->linker->run, part.made);
    if (root < 0)
        return no_link; /* a bystander in an intercommunicator's root group */
    if (role == ROLE_ALL_TO_ONE)
        return (struct link){part.collective, is_root ? WAIT_EARLY_REDUCE : LINK_AWAITS_NOTHING,
                             true};
    return (struct link){part.collective, is_root ? LINK_AWAITS_NOTHING : WAIT_LATE_BROADCAST,
                         is_root};
}

static struct link link_of(struct part_finder *finder, struct collective_part part)
{
    const struct run *run = finder->linker->run;
    enum log_role role = run_point(run, part.made)->role;
    int64_t most = 4 * (run->mpi_points.count + timeline_rows(run->timeline, TABLE_COMPLETIONS));
    if (!log_role_has(role, ROLE_IS_COLLECTIVE) || part.collective < 0 || part.collective > most ||
        run->rank_count < 2)
        return no_link;
    finder->group_count = max64(finder->group_count, part.collective + 1);
    /* Making a communicator holds each member until all have come. */
    if (role == ROLE_BARRIER || role == ROLE_ALL_TO_ALL || role == ROLE_COMM_CREATE)
        return (struct link){part.collective, role == ROLE_BARRIER ? WAIT_AT_BARRIER : WAIT_AT_NXN,
                             true};
    if (role == ROLE_ONE_TO_ALL || role == ROLE_ALL_TO_ONE)
        return rooted_link(finder, part, role);
    part.comm = cursor_at(&finder->comms, part.made);
    part.position = run_get(run, COL_MPI_START, part.start);
    pool_lock();
    if (role == ROLE_SCAN)
        VEC_PUSH(&finder->linker->scans, part);
    else
        VEC_PUSH(&finder->linker->exchanges, part);
    pool_unlock();
    return no_link;
}

static int64_t blocking_link(struct part_finder *finder, struct cursor *collectives, int64_t row)
{
    const struct call_point *point = run_point(finder->linker->run, row);
    if (!log_role_has(point->role, ROLE_IS_COLLECTIVE) || !point->blocks)
        return -1;
    struct link link =
        link_of(finder, (struct collective_part){cursor_at(collectives, row), row, row, row});
    return link.joins || link.kind != LINK_AWAITS_NOTHING ? link_pack(link) : -1;
}

static void link_blocking(void *context, struct rows rows)
{
    struct part_finder finder = finder_start(context);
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
    struct part_finder finder = finder_start(linker);
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_COMPLETIONS); row++) {
        struct collective_part part = {timeline_value(timeline, COL_COMPLETIONS_COLLECTIVE, row),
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
    const struct collective_part *a = left, *b = right;
    if (a->collective != b->collective)
        return COMPARE(a->collective, b->collective);
    return a->position != b->position ? COMPARE(a->position, b->position)
                                      : COMPARE(a->start, b->start);
}

static void link_scans(struct linker *linker, struct link_batch *batch)
{
    place_scans(linker);
    VEC_SORT(&linker->scans, compare_parts);
    const struct collective_part *parts = linker->scans.items;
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
static size_t entered_by(const struct collective_part *parts, size_t count, int64_t ns)
{
    return FIRST_AFTER(parts, count, position, ns);
}

/* Logs do not say who is whose neighbour. But a member returns soon after its last neighbour comes,
 * so that is taken to be the last other member to enter before it returned. */
static void link_exchange(const struct run *run, const struct collective_part *parts, size_t count,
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
    const struct collective_part *parts = linker->exchanges.items;
    for (size_t first = 0, end = 0; first < linker->exchanges.count; first = end) {
        while (end < linker->exchanges.count && parts[end].collective == parts[first].collective)
            end++;
        link_exchange(linker->run, parts + first, end - first, batch);
    }
}

static void link_collectives(struct run *run)
{
    struct linker linker = {run};
    struct link_batch batch = {run->links};
    packed_reserve(&run->links->own, run->mpi_points.count);
    pool_for(run->mpi_points.count, PAGE_ROWS, link_blocking, &linker);
    link_nonblocking(&linker, &batch);
    link_scans(&linker, &batch);
    link_exchanges(&linker, &batch);
    link_batch_flush(&batch);
    VEC_FREE(&linker.exchanges);
    VEC_FREE(&linker.scans);
}

/* The store of links */

/* A counting sort by call. It also leaves the page no larger than it needs to be. */
static void sort_page(struct link_page *page, size_t *places)
{
    memset(places, 0, (PAGE_ROWS + 1) * sizeof *places);
    VEC_EACH (page, item)
        places[link_item_place(*item) + 1]++;
    for (int i = 0; i < PAGE_ROWS; i++)
        places[i + 1] += places[i];
    uint64_t *sorted = memory_resize(NULL, page->count + 1, sizeof *sorted);
    VEC_EACH (page, item)
        sorted[places[link_item_place(*item)]++] = *item;
    free(page->items);
    page->items = sorted;
    page->capacity = page->count;
}

static void sort_pages(void *context, struct rows part)
{
    struct links *links = context;
    size_t *places = memory_resize(NULL, PAGE_ROWS + 1, sizeof *places);
    for (int64_t page = part.first; page < part.end; page++)
        sort_page(&links->pages[page], places);
    free(places);
}

void link_list_seek(struct link_list *list, const struct links *links, int64_t row)
{
    const struct link_page *page = &links->pages[row / PAGE_ROWS];
    size_t before = 0;
    for (size_t above = page->count; before < above;) {
        size_t middle = (before + above) / 2;
        if (page->items[middle] < (uint64_t)row << LINK_BITS)
            before = middle + 1;
        else
            above = middle;
    }
    list->items = page->items + before;
    list->page_end = page->items + page->count;
}

void links_build(struct run *run)
{
    run->links = memory_zeroed(1, sizeof *run->links);
    run->links->pages = memory_zeroed(page_count(run), sizeof *run->links->pages);
    pool_for(timeline_rows(run->timeline, TABLE_MESSAGES), PAGE_ROWS, link_messages, run);
    link_collectives(run);
    pool_for(page_count(run), 1, sort_pages, run->links);
    links_time_groups(run);
}

static void join_group(struct run *run, int64_t row, struct link link)
{
    if (!link.joins)
        return;
    struct link_group *group = &run->links->groups[link.target];
    int64_t entry_ns = run_get(run, COL_MPI_START, row), rank = run_rank_of(run, row);
    if (!group->members++ || entry_ns > group->last_ns) {
        group->last_ns = entry_ns;
        group->last_rank = (int32_t)rank;
    }
}

void links_time_groups(struct run *run)
{
    struct links *links = run->links;
    free(links->groups);
    links->groups = memory_zeroed(links->group_count + 1, sizeof *links->groups);
    for (int64_t row = 0; links->group_count && row < run->mpi_points.count; row++) {
        int64_t own = packed_get(&links->own, row);
        if (own >= 0)
            join_group(run, row, link_unpack(own));
    }
    /* Only those that are not blocking join through the pages. */
    for (int64_t page = 0;
         timeline_rows(run->timeline, TABLE_COMPLETIONS) && page < page_count(run); page++)
        VEC_EACH (&links->pages[page], item)
            join_group(run, page * PAGE_ROWS + (int64_t)link_item_place(*item),
                       link_item_link(*item));
}

void links_free(struct run *run)
{
    if (!run->links)
        return;
    for (int64_t page = 0; page < page_count(run); page++)
        VEC_FREE(&run->links->pages[page]);
    packed_free(&run->links->own);
    free(run->links->pages);
    free(run->links->groups);
    free(run->links);
    run->links = NULL;
}
