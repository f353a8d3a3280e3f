/* Costly patterns, found in the order of each rank's events, and the rules that tell of them. */
#include "analysis/findings/rules.h"
#include "analysis/measure/overview.h"
#include "analysis/measure/rank_times.h"
#include "analysis/measure/stuck.h"
#include "analysis/model/load.h"
#include "analysis/model/sweep.h"
#include "analysis/model/waits.h"
#include "analysis/model/work.h"
#include "engine/pool.h"

enum pattern_kind {
    PATTERN_SMALL_MESSAGES, /* ns: what they may have cost; count: those sent */
    PATTERN_BARE_EXCHANGE, /* transfer time of calls that complete a message with nothing running */
    PATTERN_STAGING,       /* copies of just what an MPI call sends or has received */
    PATTERN_PAGEABLE,
    PATTERN_NEEDLESS_SYNC, /* GPU idle time between two kernels with only a sync between them */
    PATTERN_LAUNCH_GAP,    /* GPU idle time between short kernels launched one by one */
    PATTERN_COUNT
};

enum { SMALL_MESSAGE_BYTES = 1024 };

/* Totals of the selected ranks, and the costliest instance. */
struct pattern_total {
    int64_t ns, count, bytes;
    int64_t rank, row; /* of /mpi, /memcpys or /kernels */
    struct period period;
    int64_t worst_ns;
};

struct patterns {
    struct pattern_total by_kind[PATTERN_COUNT];
};

/* One thread's search, a rank at a time. */
struct pattern_search {
    const struct run *run;
    const struct rank_run *rank;
    struct cursor mpi_bytes, device_buffers;
    const uint8_t *unpaired; /* a bit for each call whose partner left no log; NULL if none did */
    struct pattern_total own[PATTERN_COUNT];
};

static void pattern_add(struct pattern_total *pattern, int64_t row, struct period period,
                        int64_t ns, int64_t bytes)
{
    pattern->ns += ns;
    pattern->count++;
    pattern->bytes += bytes;
    if (ns > pattern->worst_ns) {
        pattern->worst_ns = ns;
        pattern->row = row;
        pattern->period = period;
    }
}

/* Patterns in copies, launches and synchronising calls. */

enum {
    STAGED_BYTES = 1024,    /* less is a result that the host needs, not a halo */
    STAGED_CALLS = 12,      /* how far from its copy the MPI call may be */
    PAGEABLE_BYTES = 65536, /* smaller copies gain little from pinning */
    SHORT_KERNEL_NS = 20000,
    NO_HOST_WORK_NS = 50000,
    MOST_CALLS_BETWEEN = 16,
};

static bool may_send(enum log_role role)
{
    return role != ROLE_RECV && role != ROLE_MATCHED_RECV;
}

static bool may_receive(enum log_role role)
{
    return role != ROLE_SEND;
}

static bool is_point_to_point(enum log_role role)
{
    return log_role_has(role, ROLE_SENDS | ROLE_DELIVERS | ROLE_PROBES) || role == ROLE_START ||
           role == ROLE_COMPLETE;
}

/* The host buffers' sizes of the MPI calls around a copy, read forwards only. */
struct nearby_calls {
    int64_t read_until;
    int64_t bytes[2 * STAGED_CALLS];
};

static void read_nearby(struct pattern_search *search, struct nearby_calls *nearby,
                        struct rows rows)
{
    for (int64_t row = max64(rows.first, nearby->read_until); row < rows.end; row++)
        nearby->bytes[row % COUNT_OF(nearby->bytes)] =
            cursor_at(&search->device_buffers, row) > 0 ? -1 : cursor_at(&search->mpi_bytes, row);
    nearby->read_until = max64(nearby->read_until, rows.end);
}

/* Whether a call soon after the copy sends as much, or one shortly before it received as much. */
static bool is_staged(struct pattern_search *search, struct nearby_calls *nearby, int64_t next_call,
                      bool to_host, int64_t bytes)
{
    struct rows all = search->rank->mpi;
    struct rows around = {max64(all.first, next_call - STAGED_CALLS),
                          min64(all.end, next_call + STAGED_CALLS)};
    read_nearby(search, nearby, around);
    for (int64_t row = to_host ? next_call : around.first; row < (to_host ? around.end : next_call);
         row++)
        if (nearby->bytes[row % COUNT_OF(nearby->bytes)] == bytes &&
            (to_host ? may_send : may_receive)(run_point(search->run, row)->role))
            return true;
    return false;
}

/* A blocking copy costs its whole call, but for the wait for earlier work. */
static struct period cost_of(const struct pattern_search *search, int64_t work)
{
    const struct run *run = search->run;
    int64_t launch = work_launch(run, search->rank, work),
            after = work_after(run, search->rank, work);
    if (launch < 0 || !run_get(run, COL_CUDA_BLOCKING, launch))
        return work_period(run, work);
    struct period call = run_period(run, COL_CUDA_START, launch);
    if (after >= 0)
        call.start_ns = min64(call.end_ns, max64(call.start_ns, work_period(run, after).end_ns));
    return call;
}

static void find_in_copies(struct pattern_search *search)
{
    const struct run *run = search->run;
    const struct rank_run *rank = search->rank;
    struct nearby_calls nearby = {0};
    int64_t call = rank->mpi.first;
    for (int64_t row = rank->work[WORK_COPY].first; row < rank->work[WORK_COPY].end; row++) {
        int64_t work = work_of(WORK_COPY, row), bytes = run_get(run, COL_MEMCPYS_BYTES, row);
        struct period cost = cost_of(search, work);
        int64_t ns = period_overlap(run->window, cost.start_ns, cost.end_ns);
        enum log_copy_kind kind = run_word(run, COL_MEMCPYS_KIND, row);
        bool to_host = kind == COPY_TO_HOST;
        if (!ns || bytes < STAGED_BYTES || work_communicates(run, rank, work) ||
            !(to_host || kind == COPY_TO_DEVICE))
            continue;
        call = packed_last_below(&run->columns[COL_MPI_START], rank->mpi.first, rank->mpi.end,
                                 cost.start_ns, call);
        if (is_staged(search, &nearby, call + 1, to_host, bytes))
            pattern_add(&search->own[PATTERN_STAGING], row, cost, ns, bytes);
        if (bytes >= PAGEABLE_BYTES &&
            run_word(run, COL_MEMCPYS_HOST_MEMORY, row) == MEMORY_PAGEABLE)
            pattern_add(&search->own[PATTERN_PAGEABLE], row, cost, ns, bytes);
    }
}

/* The one kind of pattern that the host's calls between two launches allow, or -1. A sync is needed
 * if the host then does something: an MPI call, a copy, or work of its own. */
static int pattern_between(const struct pattern_search *search, int64_t launch, int64_t next_launch,
                           int64_t *call)
{
    const struct run *run = search->run;
    if (launch < 0 || next_launch <= launch || next_launch - launch > MOST_CALLS_BETWEEN)
        return -1;
    int kind = PATTERN_LAUNCH_GAP;
    int64_t free_from_ns = run_period(run, COL_CUDA_START, launch).end_ns;
    for (int64_t row = launch + 1; row < next_launch; row++) {
        if (!run_get(run, COL_CUDA_BLOCKING, row))
            continue;
        int64_t name = run_get(run, COL_CUDA_NAME, row);
        if (timeline_name_facts(run->timeline, name).action != ACTION_SYNCHRONIZE)
            return -1;
        kind = PATTERN_NEEDLESS_SYNC;
        free_from_ns = run_period(run, COL_CUDA_START, row).end_ns;
    }
    int64_t next_ns = run_get(run, COL_CUDA_START, next_launch);
    struct rows mpi = search->rank->mpi;
    *call = packed_last_below(&run->columns[COL_MPI_START], mpi.first, mpi.end, next_ns, *call);
    bool called_mpi = *call >= mpi.first &&
                      run_get(run, COL_MPI_START, *call) > run_get(run, COL_CUDA_START, launch);
    return called_mpi || next_ns - free_from_ns > NO_HOST_WORK_NS ? -1 : kind;
}

static void check_gap(struct pattern_search *search, int64_t before, int64_t after,
                      struct period gap, int64_t *call)
{
    const struct run *run = search->run;
    int64_t ns = period_overlap(run->window, gap.start_ns, gap.end_ns);
    if (!ns || work_kind(before) != WORK_KERNEL || work_kind(after) != WORK_KERNEL)
        return;
    int kind = pattern_between(search, work_launch(run, search->rank, before),
                               work_launch(run, search->rank, after), call);
    struct period kernel = work_period(run, before);
    /* What a gap has beyond that limit is another process's turn on the GPU. */
    if (kind == PATTERN_NEEDLESS_SYNC ||
        (kind == PATTERN_LAUNCH_GAP && kernel.end_ns - kernel.start_ns < SHORT_KERNEL_NS))
        pattern_add(&search->own[kind], work_row(before), gap, min64(ns, 2 * NO_HOST_WORK_NS), 0);
}

static void find_in_gaps(struct pattern_search *search)
{
    struct rows left[2] = {search->rank->work[0], search->rank->work[1]};
    int64_t last = -1, busy_until_ns = INT64_MIN, call = search->rank->mpi.first;
    for (int64_t work; (work = work_next(search->run, left)) >= 0;) {
        struct period period = work_period(search->run, work);
        if (last >= 0 && period.start_ns > busy_until_ns)
            check_gap(search, last, work, (struct period){busy_until_ns, period.start_ns}, &call);
        if (period.end_ns >= busy_until_ns) {
            busy_until_ns = period.end_ns;
            last = work;
        }
    }
}

/* Patterns in MPI calls */

/* A small message costs its two ends at most this much, and an exchange repeats this often. */
enum { MESSAGE_COST_NS = 10000, LEAST_EXCHANGES = 10 };

/* An exchange with kernels beside a quarter of it was meant to overlap, and may have no more work.
 */
enum { HIDDEN_SHARE = 4 };

struct call_scan {
    struct time_sweep kernels;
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
                          enum log_role role, struct period call)
{
    int64_t bytes = cursor_at(&search->mpi_bytes, row);
    if (bytes < 0)
        return;
    scan->messages++;
    scan->small_messages += bytes <= SMALL_MESSAGE_BYTES;
    scan->sends += may_send(role);
    scan->receives += may_receive(role);
    if (bytes <= SMALL_MESSAGE_BYTES && may_send(role))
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
    int64_t hidden_ns = sweep_within(&scan->kernels, call.start_ns, call.end_ns);
    if (ns > HIDDEN_SHARE * hidden_ns)
        pattern_add(&search->own[PATTERN_BARE_EXCHANGE], row, call, ns - hidden_ns, 0);
}

static void scan_call(struct pattern_search *search, struct call_scan *scan, int64_t row)
{
    const struct call_point *point = run_point(search->run, row);
    struct period call = run_period(search->run, COL_MPI_START, row);
    scan->since_post_ns += max64(0, call.start_ns - scan->left_ns);
    scan->left_ns = call.end_ns;
    if (!is_point_to_point(point->role) || point->polls ||
        !period_holds(search->run->window, call.start_ns, call.end_ns))
        return;
    if (search->unpaired && search->unpaired[row / 8] >> row % 8 & 1)
        return;
    scan->messaging_ns += call.end_ns - call.start_ns;
    if (point->role != ROLE_COMPLETE) {
        count_message(search, scan, row, point->role, call);
        scan->since_post_ns = 0;
    }
    if (point->blocks && point->role != ROLE_START)
        check_overlap(search, scan, row, call);
}

static void find_in_calls(struct pattern_search *search)
{
    struct call_scan scan = {sweep_start(search->run, search->rank, SWEEP_KERNELS)};
    for (int64_t row = search->rank->mpi.first; row < search->rank->mpi.end; row++)
        scan_call(search, &scan, row);
    sweep_free(&scan.kernels);
    double small_share = scan.messages ? (double)scan.small_messages / (double)scan.messages : 0;
    search->own[PATTERN_SMALL_MESSAGES].ns = min64(
        (int64_t)(small_share * (double)scan.messaging_ns), scan.small_messages * MESSAGE_COST_NS);
    int64_t bare = search->own[PATTERN_BARE_EXCHANGE].count;
    if (min64(bare, min64(scan.sends, scan.receives)) < LEAST_EXCHANGES)
        search->own[PATTERN_BARE_EXCHANGE] = (struct pattern_total){0};
}

/* All ranks */

struct pattern_gathering {
    const struct run *run;
    struct pattern_total *all;
    const uint8_t *unpaired;
};

static void add_rank(struct pattern_total *all, struct pattern_total own, int64_t rank)
{
    struct pattern_total sum = *all;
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
    const struct pattern_gathering *gathering = context;
    const struct run *run = gathering->run;
    struct pattern_search search = {run, NULL, timeline_cursor(run->timeline, COL_MPI_BYTES),
                                    timeline_cursor(run->timeline, COL_MPI_DEVICE_BUFFER),
                                    gathering->unpaired};
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        search.rank = &run->ranks[rank];
        if (!search.rank->selected)
            continue;
        memset(search.own, 0, sizeof search.own);
        find_in_calls(&search);
        find_in_copies(&search);
        find_in_gaps(&search);
        pool_lock();
        for (int kind = 0; kind < PATTERN_COUNT; kind++)
            add_rank(&gathering->all[kind], search.own[kind], rank);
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

static void find_patterns(struct results *results, void *result)
{
    const struct run *run = results->run;
    struct patterns *patterns = result;
    if (RESULT(results, stuck)->spoils_run)
        return;
    uint8_t *unpaired = find_unpaired(run);
    pool_for(run->rank_count, 1, search_ranks,
             &(struct pattern_gathering){run, patterns->by_kind, unpaired});
    free(unpaired);
}

const struct measure patterns_measure = {
    .compute = find_patterns,
    .size = sizeof(struct patterns),
    .stages = RUN_WAITS,
    .needs = {&stuck_measure},
};

/* The rules that put a pattern into words. The time at stake is a rank's mean. */

/* For each rank: a pattern that is rarer is not worth a finding. */
enum { MANY_MESSAGES = 1000, MANY_COPIES = 4, MANY_GAPS = 20 };

/* Pinned copies are at least twice as fast. */
#define PINNING_SAVES 0.5

static int64_t per_rank(const struct evidence *evidence, int64_t total)
{
    return total / evidence->results->run->selected_count;
}

static struct report_finding finding_of(const struct evidence *evidence,
                                        const struct pattern_total *pattern, int64_t ns,
                                        const char *text)
{
    return (struct report_finding){
        .text = text,
        .ns = ns,
        .place = results_place(evidence->results, pattern->rank, pattern->period)};
}

static const char *call_phrase(struct results *results, int64_t row)
{
    const struct call_point *point = run_point(results->run, row);
    const char *site = timeline_string(results->run->timeline, point->site);
    return results_format(results, "%s%s%s", timeline_string(results->run->timeline, point->name),
                          *site ? " in " : "", site);
}

static struct brief kernel_name(const struct run *run, int64_t row)
{
    return format_brief(timeline_string(run->timeline, run_get(run, COL_KERNELS_NAME, row)));
}

struct report_finding rule_small_messages(const struct evidence *evidence)
{
    const struct pattern_total *small =
        &RESULT(evidence->results, patterns)->by_kind[PATTERN_SMALL_MESSAGES];
    if (per_rank(evidence, small->count) < MANY_MESSAGES)
        return (struct report_finding){0};
    int64_t ns = per_rank(evidence, small->ns);
    return finding_of(evidence, small, ns,
                      results_format(evidence->results,
                                     "The ranks sent %s small messages, of %s on average, which "
                                     "cost each rank %s. One source is %s.",
                                     format_count(small->count).text,
                                     format_bytes(small->bytes / small->count).text,
                                     format_time(ns).text,
                                     call_phrase(evidence->results, small->row)));
}

/* A transfer can hide behind no more work than there is. */
struct report_finding rule_halo_no_overlap(const struct evidence *evidence)
{
    struct results *results = evidence->results;
    const struct pattern_total *bare =
        &RESULT(evidence->results, patterns)->by_kind[PATTERN_BARE_EXCHANGE];
    if (!bare->count)
        return (struct report_finding){0};
    int64_t ns = per_rank(evidence, bare->ns);
    const struct rank_times *rank_times = RESULT(results, rank_times);
    int64_t useful_ns = 0;
    VEC_EACH (&rank_times->ranks, rank)
        useful_ns += rank->useful_ns / (int64_t)rank_times->ranks.count;
    return finding_of(evidence, bare, min64(ns - found_ns(evidence, "small_messages"), useful_ns),
                      results_format(results,
                                     "The halo exchange overlaps nothing: each rank spends %s "
                                     "moving data while it neither computes "
                                     "nor runs a kernel, as at %s.",
                                     format_time(ns).text, call_phrase(results, bare->row)));
}

struct report_finding rule_host_staging(const struct evidence *evidence)
{
    const struct pattern_total *staged =
        &RESULT(evidence->results, patterns)->by_kind[PATTERN_STAGING];
    if (per_rank(evidence, staged->count) < MANY_COPIES)
        return (struct report_finding){0};
    int64_t ns = per_rank(evidence, staged->ns);
    return finding_of(evidence, staged, ns,
                      results_format(evidence->results,
                                     "Device data is staged through the host: %s copies (%s) move "
                                     "just what an MPI call then sends "
                                     "or has received. They cost each rank %s.",
                                     format_count(staged->count).text,
                                     format_bytes(staged->bytes).text, format_time(ns).text));
}

struct report_finding rule_pageable_copies(const struct evidence *evidence)
{
    const struct pattern_total *copies =
        &RESULT(evidence->results, patterns)->by_kind[PATTERN_PAGEABLE];
    if (per_rank(evidence, copies->count) < MANY_COPIES)
        return (struct report_finding){0};
    int64_t ns = per_rank(evidence, copies->ns);
    return finding_of(evidence, copies, (int64_t)(PINNING_SAVES * (double)ns),
                      results_format(evidence->results,
                                     "%s copies (%s) use pageable host memory. They cost each rank "
                                     "%s, at %.1f GB/s; pinned memory "
                                     "is usually twice as fast or more.",
                                     format_count(copies->count).text,
                                     format_bytes(copies->bytes).text, format_time(ns).text,
                                     (double)copies->bytes / (double)copies->ns));
}

struct report_finding rule_needless_sync(const struct evidence *evidence)
{
    const struct pattern_total *gaps =
        &RESULT(evidence->results, patterns)->by_kind[PATTERN_NEEDLESS_SYNC];
    if (per_rank(evidence, gaps->count) < MANY_GAPS)
        return (struct report_finding){0};
    int64_t ns = per_rank(evidence, gaps->ns);
    return finding_of(evidence, gaps, ns,
                      results_format(evidence->results,
                                     "%s times the host synchronises and then only launches the "
                                     "next kernel, as after %s. That "
                                     "leaves each rank's GPU idle for %s.",
                                     format_count(gaps->count).text,
                                     kernel_name(evidence->results->run, gaps->row).text,
                                     format_time(ns).text));
}

struct report_finding rule_launch_bound(const struct evidence *evidence)
{
    const struct pattern_total *gaps =
        &RESULT(evidence->results, patterns)->by_kind[PATTERN_LAUNCH_GAP];
    if (per_rank(evidence, gaps->count) < MANY_GAPS)
        return (struct report_finding){0};
    int64_t ns = per_rank(evidence, gaps->ns);
    return finding_of(evidence, gaps, ns,
                      results_format(evidence->results,
                                     "Launching sets the pace: after %s short kernels, such as %s, "
                                     "the GPU waits %s on average for "
                                     "the next. That is %s for each rank.",
                                     format_count(gaps->count).text,
                                     kernel_name(evidence->results->run, gaps->row).text,
                                     format_time(gaps->ns / gaps->count).text,
                                     format_time(ns).text));
}
