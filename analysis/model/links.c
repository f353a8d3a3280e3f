/* The store of links, and the links that messages make. */
#include "analysis/model/links.h"

#include "engine/pool.h"

enum { PAGE_ROWS = 1 << LINK_PAGE_BITS };

struct message_ends {
    int64_t send, send_done, recv_post, recv;
};

static int64_t page_count(const struct run *run)
{
    return run->mpi_points.count / PAGE_ROWS + 1;
}

void link_batch_flush(struct link_batch *batch)
{
    pool_lock();
    for (int i = 0; i < batch->count; i++) {
        uint64_t row = batch->items[i].row;
        VEC_PUSH(&batch->links->pages[row / PAGE_ROWS], row << LINK_BITS | batch->items[i].bits);
    }
    pool_unlock();
    batch->count = 0;
}

void link_batch_add(struct link_batch *batch, int64_t row, struct link link)
{
    if (batch->count == COUNT_OF(batch->items))
        link_batch_flush(batch);
    batch->items[batch->count].row = row;
    batch->items[batch->count++].bits = link_encode(link);
}

/* The probe that found the message, where the receiver's waiting then lies; or -1. */
static int64_t probe_of(const struct run *run, struct message_ends ends)
{
    if (run_point(run, ends.recv_post)->role == CALL_PROBE)
        return ends.recv_post;
    int64_t row = ends.recv_post - 1;
    if (row < 0 || run_point(run, row)->role != CALL_PROBE ||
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
        any_probes |= point->role == CALL_PROBE;
    struct cursor ends[] = {timeline_cursor(run->timeline, COL_MESSAGES_SEND),
                            timeline_cursor(run->timeline, COL_MESSAGES_SEND_DONE),
                            timeline_cursor(run->timeline, COL_MESSAGES_RECV_POST),
                            timeline_cursor(run->timeline, COL_MESSAGES_RECV)};
    for (int64_t row = part.first; row < part.end; row++)
        link_message(run,
                     (struct message_ends){cursor_at(&ends[0], row), cursor_at(&ends[1], row),
                                           cursor_at(&ends[2], row), cursor_at(&ends[3], row)},
                     any_probes, &batch);
    link_batch_flush(&batch);
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        cursor_free(&ends[i]);
}

/* A counting sort by call. It also leaves the page no larger than it needs to be. */
static void sort_page(struct link_page *page, size_t *places)
{
    memset(places, 0, (PAGE_ROWS + 1) * sizeof *places);
    VEC_EACH (page, item)
        places[(*item >> LINK_BITS) + 1]++;
    for (int i = 0; i < PAGE_ROWS; i++)
        places[i + 1] += places[i];
    uint64_t *sorted = memory_resize(NULL, page->count + 1, sizeof *sorted);
    VEC_EACH (page, item)
        sorted[places[*item >> LINK_BITS]++] = *item;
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
    collectives_link(run);
    pool_for(page_count(run), 1, sort_pages, run->links);
    links_time_groups(run);
}

static void join_group(struct run *run, int64_t row, struct link link)
{
    if (!link.joins)
        return;
    struct group *group = &run->links->groups[link.target];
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
            join_group(run, row, link_decode(own));
    }
    /* Only those that are not blocking join through the pages. */
    for (int64_t page = 0;
         timeline_rows(run->timeline, TABLE_COMPLETIONS) && page < page_count(run); page++)
        VEC_EACH (&links->pages[page], item)
            join_group(run, page * PAGE_ROWS + (int64_t)(*item >> LINK_BITS),
                       link_decode((int64_t)(*item % (UINT64_C(1) << LINK_BITS))));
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
