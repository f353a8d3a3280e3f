#include "analysis/model/waits.h"

#include <math.h>

#include "engine/pool.h"

#define WAIT_NAME(kind, name) name,
const char *const wait_kind_names[WAIT_KIND_COUNT] = {WAIT_KINDS(WAIT_NAME)};

/* Threads whose numbers differ by this share a slot, which can only shorten a wait. */
enum { THREAD_SLOTS = 64 };

struct wait_search {
    struct run *run;
    bool any_threads;
};

struct wait_finder {
    const struct run *run;
    struct rank_run *rank;
    int64_t polls_from[THREAD_SLOTS]; /* the first row of a thread's latest unsuccessful polls */
    int64_t waited_until_ns;
    int64_t main_row; /* the main thread's next call, as far as it has been sought */
};

/* The time that a poll row spent inside MPI during the period. */
static int64_t inside_ns(const struct run *run, int64_t row, struct period period)
{
    struct period call = run_period(run, COL_MPI_START, row);
    int64_t overlap_ns = period_overlap(period, call.start_ns, call.end_ns);
    if (!overlap_ns)
        return 0;
    double between =
        (double)run_get(run, COL_MPI_BETWEEN, row) / (double)(call.end_ns - call.start_ns);
    return overlap_ns - llround((double)overlap_ns * fmin(between, 1));
}

static int64_t polled_ns(const struct run *run, struct rows polls, struct period period)
{
    int64_t thread = run_get(run, COL_MPI_THREAD, polls.end - 1), ns = 0;
    for (int64_t row = polls.first; row < polls.end; row++)
        if (run_get(run, COL_MPI_THREAD, row) == thread)
            ns += inside_ns(run, row, period);
    return min64(ns, period.end_ns - period.start_ns);
}

/* Whether the main thread went on to another call during a helper thread's wait. Then that did not
 * hold the rank up. */
static bool is_in_background(struct wait_finder *finder, struct wait wait)
{
    const struct run *run = finder->run;
    if (!run_get(run, COL_MPI_THREAD, wait.row))
        return false;
    int64_t row = max64(finder->main_row, wait.row), end = finder->rank->mpi.end;
    while (row < end && run_get(run, COL_MPI_THREAD, row))
        row++;
    finder->main_row = row;
    return row < end && run_get(run, COL_MPI_START, row) < wait.end_ns;
}

/* `wait` comes unclipped, with its call's polls from `first_row` on. */
static void add_wait(struct wait_finder *finder, struct wait wait, int64_t first_row)
{
    const struct run *run = finder->run;
    struct period period = {max64(run_get(run, COL_MPI_START, first_row), run->window.start_ns),
                            min64(wait.end_ns, run->window.end_ns)};
    if (finder->rank->threads_overlap) {
        if (is_in_background(finder, wait))
            return;
        period.start_ns = max64(period.start_ns, finder->waited_until_ns);
        finder->waited_until_ns = max64(finder->waited_until_ns, period.end_ns);
    }
    int64_t span_ns = period.end_ns - period.start_ns;
    bool meets = (wait.kind == WAIT_AT_BARRIER || wait.kind == WAIT_AT_NXN) &&
                 finder->rank != &run->ranks[wait.cause];
    if (span_ns < 0 || (!span_ns && !meets))
        return;
    struct rows polls = {first_row, wait.row + 1};
    int64_t ns = first_row < wait.row ? polled_ns(run, polls, period) : span_ns;
    spans_push(&finder->rank->waits, period.start_ns, period.end_ns, wait.row);
    packed_push(&finder->rank->wait_cause, waits_pack_cause(wait));
    packed_push(&finder->rank->wait_between, span_ns - ns);
}

/* A call is charged its longest wait. Of two that end together, a late sender is the plainer. */
static void charge_call(struct wait_finder *finder, const struct link_list *links,
                        int64_t first_row)
{
    const struct run *run = finder->run;
    struct link latest = {0};
    int64_t latest_ns = INT64_MIN;
    for (int64_t i = 0; i < links->count; i++) {
        struct link link = link_list_at(links, i);
        int64_t ns = link_time(run, link);
        if (ns > latest_ns || (ns == latest_ns && link.kind < latest.kind)) {
            latest = link;
            latest_ns = ns;
        }
    }
    if (latest_ns < run_get(run, COL_MPI_START, first_row))
        return;
    struct wait wait = {
        .kind = latest.kind,
        .row = links->row,
        .end_ns = min64(latest_ns, run_period(run, COL_MPI_START, links->row).end_ns),
        .cause = link_awaits_call(latest) ? run_rank_of(run, latest.target)
                                          : run->links->groups[latest.target].last_rank};
    add_wait(finder, wait, first_row);
}

/* The first row of the polls that this call ends in success, else the call's own. */
static int64_t follow_polls(struct wait_finder *finder, const struct link_list *links)
{
    const struct run *run = finder->run;
    int64_t row = links->row;
    int64_t *from = &finder->polls_from[(uint64_t)run_get(run, COL_MPI_THREAD, row) % THREAD_SLOTS];
    bool polls = run_point(run, row)->polls;
    int64_t first_row = polls && *from >= 0 ? *from : row;
    *from = polls && !links->count ? first_row : -1;
    return first_row;
}

static bool threads_overlap(const struct run *run, struct rows rows)
{
    int64_t thread = 0, until_ns = INT64_MIN; /* of the call that ends last so far */
    for (int64_t row = rows.first; row < rows.end; row++) {
        struct period call = run_period(run, COL_MPI_START, row);
        if (call.start_ns < until_ns && run_get(run, COL_MPI_THREAD, row) != thread)
            return true;
        if (call.end_ns > until_ns) {
            until_ns = call.end_ns;
            thread = run_get(run, COL_MPI_THREAD, row);
        }
    }
    return false;
}

static void find_on_rank(struct run *run, struct rank_run *rank, bool any_polls)
{
    struct wait_finder finder = {run, rank, .waited_until_ns = INT64_MIN};
    memset(finder.polls_from, -1, sizeof finder.polls_from);
    waits_free(rank);
    struct link_list links = {0};
    for (int64_t row = rank->mpi.first; row < rank->mpi.end; row++) {
        link_list_move(&links, run->links, row);
        int64_t first_row = any_polls ? follow_polls(&finder, &links) : row;
        if (row == rank->finalize)
            add_wait(&finder,
                     (struct wait){WAIT_AT_FINALIZE, row, .end_ns = run->window.end_ns,
                                   .cause = run->last_finalize},
                     row);
        else if (links.count)
            charge_call(&finder, &links, first_row);
    }
    spans_seal(&rank->waits);
    packed_seal(&rank->wait_cause);
    packed_seal(&rank->wait_between);
}

static void find_on_ranks(void *context, struct rows ranks)
{
    const struct wait_search *search = context;
    struct run *run = search->run;
    bool any_polls = false;
    VEC_EACH (&run->points, point)
        any_polls |= point->polls;
    for (struct rank_run *rank = run->ranks + ranks.first; rank < run->ranks + ranks.end; rank++) {
        rank->threads_overlap = search->any_threads && threads_overlap(run, rank->mpi);
        find_on_rank(run, rank, any_polls);
    }
}

void waits_find(struct run *run)
{
    pool_for(run->rank_count, 1, find_on_ranks,
             &(struct wait_search){run, !packed_is_zero(&run->columns[COL_MPI_THREAD])});
}

void waits_free(struct rank_run *rank)
{
    spans_free(&rank->waits);
    packed_free(&rank->wait_cause);
    packed_free(&rank->wait_between);
}
