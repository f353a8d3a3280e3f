#include "analysis/model/links.h"

#include "engine/pool.h"

enum { PAGE_ROWS = 1 << LINK_PAGE_BITS };

static int64_t page_count(const struct run *run)
{
    return run->mpi_points.count / PAGE_ROWS + 1;
}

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

void links_start(struct run *run)
{
    run->links = memory_zeroed(1, sizeof *run->links);
    run->links->pages = memory_zeroed(page_count(run), sizeof *run->links->pages);
}

void links_sort(struct run *run)
{
    pool_for(page_count(run), 1, sort_pages, run->links);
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
