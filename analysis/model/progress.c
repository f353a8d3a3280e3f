/* No log says why a call lasted, so this goes by three signs, and needs them all:
 *
 *   - the call had had everything else that it needed for longer than its data could take;
 *   - its partner was outside MPI for most of that time;
 *   - the call ended soon after the partner came back.
 *
 * Say that a send lasts from 0 to 50 ms, and its receiver, which had posted the receive long
 * before, enters a call at 49. With 512 bytes the send has waited for 49 ms. With 100 MB it has not
 * waited, since a network that needs no help from the receiver may well take that long. */
#include "analysis/model/progress.h"

#include "engine/pool.h"

enum {
    SLOWEST_BYTES_PER_NS = 1, /* of the networks that move data by themselves */
    CALLS_LOOKED_AT = 128,    /* a partner that makes more was hardly away */
};

/* The partner's last call up to `row` that ended an absence from MPI after `since_ns`; or -1. */
static int64_t last_return(const struct run *run, struct rows calls, int64_t row, int64_t since_ns)
{
    for (int64_t first = max64(calls.first, row - CALLS_LOOKED_AT); row > first; row--) {
        int64_t entry_ns = run_get(run, COL_MPI_START, row);
        if (entry_ns - since_ns <= PROGRESS_LATENCY_NS)
            break;
        if (entry_ns - run_period(run, COL_MPI_START, row - 1).end_ns > PROGRESS_LATENCY_NS)
            return row;
    }
    return -1;
}

void progress_suspect(struct linker *linker, int64_t row, int64_t partner, int64_t bytes,
                      int64_t begun, int64_t ended)
{
    const struct run *run = linker->run;
    struct period call = run_period(run, COL_MPI_START, row);
    int64_t begun_ns = begun < 0 ? INT64_MIN : run_get(run, COL_MPI_START, begun);
    if (begun_ns <= call.end_ns)
        call.start_ns = max64(call.start_ns, begun_ns);
    if (call.end_ns - call.start_ns <= PROGRESS_LATENCY_NS || partner < 0 ||
        partner == run_rank_of(run, row))
        return;
    int64_t last = linker_call_at(run, partner, linker_until_ns(linker, row, partner));
    int64_t entry = last_return(run, run->ranks[partner].mpi, ended < 0 ? last : min64(last, ended),
                                call.start_ns);
    if (entry < 0)
        return;
    pool_lock();
    VEC_PUSH(&linker->suspects, (struct suspect){row, entry, call.start_ns, bytes});
    pool_unlock();
}

/* The bytes of the messages that each suspect call completes */

struct byte_count {
    const struct run *run;
    struct map by_row;
};

static void count_end(struct byte_count *count, int64_t row, struct cursor *bytes, int64_t message)
{
    int64_t *sum =
        row >= 0 && progress_may_matter(count->run, row) ? map_find(&count->by_row, row) : NULL;
    if (sum)
        __atomic_fetch_add(sum, max64(0, cursor_at(bytes, message)), __ATOMIC_RELAXED);
}

static void count_bytes(void *context, struct rows part)
{
    struct byte_count *count = context;
    struct cursor send_dones = timeline_cursor(count->run->timeline, COL_MESSAGES_SEND_DONE);
    struct cursor recvs = timeline_cursor(count->run->timeline, COL_MESSAGES_RECV);
    struct cursor bytes = timeline_cursor(count->run->timeline, COL_MESSAGES_BYTES);
    for (int64_t message = part.first; message < part.end; message++) {
        count_end(count, cursor_at(&send_dones, message), &bytes, message);
        count_end(count, cursor_at(&recvs, message), &bytes, message);
    }
    cursor_free(&send_dones);
    cursor_free(&recvs);
    cursor_free(&bytes);
}

/* The verdict */

/* When the last of the call's other partners came. */
static int64_t ready_ns(const struct run *run, const struct suspect *suspect)
{
    struct link_list links = {0};
    int64_t ns = suspect->since_ns;
    link_list_move(&links, run->links, suspect->row);
    for (int64_t i = 0; i < links.count; i++)
        ns = max64(ns, link_time(run, link_list_at(&links, i)));
    return ns;
}

/* Whether the rank of `entry` spent most of the period, which ends there, outside MPI. */
static bool was_away(const struct run *run, int64_t entry, struct period period)
{
    int64_t first = max64(run->ranks[run_rank_of(run, entry)].mpi.first, entry - CALLS_LOOKED_AT);
    int64_t away_ns = 0, until_ns = period.end_ns;
    for (int64_t row = entry - 1; row >= first && until_ns > period.start_ns; row--) {
        struct period call = run_period(run, COL_MPI_START, row);
        away_ns += period_overlap(period, call.end_ns, until_ns);
        until_ns = call.start_ns;
    }
    return 2 * away_ns > period.end_ns - period.start_ns;
}

static bool was_held_up(const struct run *run, const struct suspect *suspect, int64_t bytes)
{
    struct period held = {ready_ns(run, suspect), run_get(run, COL_MPI_START, suspect->entry)};
    if (held.start_ns >= held.end_ns)
        return false;
    int64_t held_ns = held.end_ns - held.start_ns;
    int64_t transfer_ns = PROGRESS_LATENCY_NS + bytes / SLOWEST_BYTES_PER_NS;
    int64_t rest_ns = run_period(run, COL_MPI_START, suspect->row).end_ns - held.end_ns;
    return held_ns > transfer_ns && rest_ns <= transfer_ns + held_ns / 2 &&
           was_away(run, suspect->entry, held);
}

void progress_link(struct link_batch *batch)
{
    struct linker *linker = batch->linker;
    struct byte_count count = {linker->run};
    VEC_EACH (&linker->suspects, suspect)
        map_at(&count.by_row, suspect->row, 0);
    pool_for(timeline_rows(count.run->timeline, TABLE_MESSAGES), 1 << LINK_PAGE_BITS, count_bytes,
             &count);
    /* All are judged before any is added: a page is sorted only between additions. */
    size_t held = 0;
    VEC_EACH (&linker->suspects, suspect)
        if (was_held_up(count.run, suspect,
                        suspect->bytes + *map_find(&count.by_row, suspect->row)))
            linker->suspects.items[held++] = *suspect;
    linker->suspects.count = held;
    VEC_EACH (&linker->suspects, suspect)
        link_batch_add(batch, suspect->row, (struct link){suspect->entry, WAIT_FOR_PROGRESS});
    map_free(&count.by_row);
}
