/* The search over all ranks, and the patterns in MPI calls. */
#include "analysis/findings/patterns.h"

#include "analysis/model/cover.h"
#include "analysis/model/waits.h"
#include "engine/pool.h"

/* A small message costs its two ends at most this much, and an exchange repeats this often. */
enum { MESSAGE_COST_NS = 10000, LEAST_EXCHANGES = 10 };

/* An exchange with kernels beside a quarter of it was meant to overlap, and may have no more work.
 */
enum { HIDDEN_SHARE = 4 };

struct searching {
    const struct run *run;
    struct pattern *all;
    const uint8_t *unpaired;
};

struct call_scan {
    struct cover kernels;
    int64_t next_wait;
    int64_t left_ns, since_post_ns; /* when the last call ended; host time since a send began */
    int64_t messaging_ns, messages, small_messages, sends, receives;
};

static int64_t wait_in(const struct rank_run *rank, int64_t row, int64_t *next)
{
    while (*next < waits_count(rank) && packed_get(&rank->waits.value, *next) < row)
        ++*next;
    bool waited = *next < waits_count(rank) && packed_get(&rank->waits.value, *next) == row;
    return waited ? packed_get(&rank->waits.duration, (*next)++) : 0;
}

static void count_message(struct pattern_search *search, struct call_scan *scan, int64_t row,
                          enum call_role role, struct period call)
{
    int64_t bytes = cursor_at(&search->mpi_bytes, row);
    if (bytes < 0)
        return;
    scan->messages++;
    scan->small_messages += bytes <= SMALL_MESSAGE_BYTES;
    scan->sends += role != CALL_RECV;
    scan->receives += role != CALL_SEND;
    if (bytes <= SMALL_MESSAGE_BYTES && role != CALL_RECV)
        pattern_add(&search->own[PATTERN_SMALL_MESSAGES], row, call, call.end_ns - call.start_ns,
                    bytes);
}

/* An exchange hides behind nothing if the host did less since posting it than it then spends on
 * completing it, and no kernel runs meanwhile. Waiting for a late rank is another fault. */
static void check_overlap(struct pattern_search *search, struct call_scan *scan, int64_t row,
                          struct period call)
{
    if (scan->since_post_ns >= call.end_ns - call.start_ns)
        return;
    call.start_ns += wait_in(search->rank, row, &scan->next_wait);
    int64_t ns = period_overlap(search->run->window, call.start_ns, call.end_ns);
    int64_t hidden_ns = cover_within(&scan->kernels, call.start_ns, call.end_ns);
    if (ns > HIDDEN_SHARE * hidden_ns)
        pattern_add(&search->own[PATTERN_BARE_EXCHANGE], row, call, ns - hidden_ns, 0);
}

static void scan_call(struct pattern_search *search, struct call_scan *scan, int64_t row)
{
    const struct point *point = run_point(search->run, row);
    struct period call = run_period(search->run, COL_MPI_START, row);
    scan->since_post_ns += max64(0, call.start_ns - scan->left_ns);
    scan->left_ns = call.end_ns;
    if (point->role < CALL_SEND || point->role > CALL_COMPLETE || point->polls ||
        !period_holds(search->run->window, call.start_ns, call.end_ns))
        return;
    if (search->unpaired && search->unpaired[row / 8] >> row % 8 & 1)
        return;
    scan->messaging_ns += call.end_ns - call.start_ns;
    if (point->role != CALL_COMPLETE) {
        count_message(search, scan, row, point->role, call);
        scan->since_post_ns = 0;
    }
    if (point->blocks && point->role != CALL_START)
        check_overlap(search, scan, row, call);
}

static void find_in_calls(struct pattern_search *search)
{
    struct call_scan scan = {cover_start(search->run, search->rank, COVER_KERNELS)};
    for (int64_t row = search->rank->mpi.first; row < search->rank->mpi.end; row++)
        scan_call(search, &scan, row);
    cover_free(&scan.kernels);
    double small_share = scan.messages ? (double)scan.small_messages / (double)scan.messages : 0;
    search->own[PATTERN_SMALL_MESSAGES].ns = min64(
        (int64_t)(small_share * (double)scan.messaging_ns), scan.small_messages * MESSAGE_COST_NS);
    int64_t bare = search->own[PATTERN_BARE_EXCHANGE].count;
    if (min64(bare, min64(scan.sends, scan.receives)) < LEAST_EXCHANGES)
        search->own[PATTERN_BARE_EXCHANGE] = (struct pattern){0};
}

static void add_rank(struct pattern *all, struct pattern own, int64_t rank)
{
    struct pattern sum = *all;
    own.rank = rank;
    if (own.count && (!sum.count || own.worst_ns > sum.worst_ns ||
                      (own.worst_ns == sum.worst_ns && rank < sum.rank)))
        *all = own;
    all->ns = sum.ns + own.ns;
    all->count = sum.count + own.count;
    all->bytes = sum.bytes + own.bytes;
}

static void search_ranks(void *context, struct rows ranks)
{
    const struct searching *searching = context;
    const struct run *run = searching->run;
    struct pattern_search search = {run, NULL, timeline_cursor(run->timeline, COL_MPI_BYTES),
                                    timeline_cursor(run->timeline, COL_MPI_DEVICE_BUFFER),
                                    searching->unpaired};
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        search.rank = &run->ranks[rank];
        if (!search.rank->selected)
            continue;
        memset(search.own, 0, sizeof search.own);
        find_in_calls(&search);
        patterns_find_on_gpu(&search);
        pool_lock();
        for (int kind = 0; kind < PATTERN_COUNT; kind++)
            add_rank(&searching->all[kind], search.own[kind], rank);
        pool_unlock();
    }
    cursor_free(&search.mpi_bytes);
    cursor_free(&search.device_buffers);
}

static void mark_unpaired(const struct run *run, enum column partner, enum column call,
                          uint8_t *bits)
{
    for (int64_t message = 0; message < timeline_rows(run->timeline, TABLE_MESSAGES); message++) {
        int64_t rank = timeline_value(run->timeline, partner, message);
        int64_t row = rank >= 0 && !run->ranks[rank].recorded
                          ? timeline_value(run->timeline, call, message)
                          : -1;
        if (row >= 0)
            bits[row / 8] |= 1U << row % 8;
    }
}

/* In these calls, waiting cannot be told from moving data. */
static uint8_t *find_unpaired(const struct run *run)
{
    bool any_absent = false;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        any_absent |= !run->ranks[rank].recorded;
    if (!any_absent)
        return NULL;
    uint8_t *bits = memory_zeroed(run->mpi_points.count / 8 + 1, 1);
    mark_unpaired(run, COL_MESSAGES_SRC, COL_MESSAGES_RECV, bits);
    mark_unpaired(run, COL_MESSAGES_DST, COL_MESSAGES_SEND_DONE, bits);
    return bits;
}

void patterns_find(const struct run *run, struct pattern patterns[PATTERN_COUNT])
{
    uint8_t *unpaired = find_unpaired(run);
    pool_for(run->rank_count, 1, search_ranks, &(struct searching){run, patterns, unpaired});
    free(unpaired);
}
