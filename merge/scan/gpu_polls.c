/* Joins the pieces of each run of unsuccessful CUDA calls into one row of /cuda. */
#include "merge/scan/gpu.h"

void gpu_take_polls(struct scan *scan, int64_t ticks, const struct log_cuda_polls *polls)
{
    struct poll_piece piece = {.logged = *polls};
    if (!gpu_place(scan, ticks, polls->duration, &piece.start_ns, &piece.end_ns))
        return;
    piece.logged.calls = max64(amount_of(polls->calls), 0);
    piece.logged.earlier_calls = amount_of(polls->earlier_calls);
    piece.inside_ns = timebase_end_ns(&scan->timebase, ticks, polls->inside) - piece.start_ns;
    scan_cover(scan, piece.start_ns, piece.end_ns);
    TAPE_PUSH(&scan->poll_pieces, piece);
}

static int compare_pieces(const void *a, const void *b)
{
    const struct log_cuda_polls *first = &((const struct poll_piece *)a)->logged;
    const struct log_cuda_polls *second = &((const struct poll_piece *)b)->logged;
    return first->correlation != second->correlation
               ? COMPARE(first->correlation, second->correlation)
               : COMPARE(first->earlier_calls, second->earlier_calls);
}

/* Pieces are missing between two windows. */
static bool absorb(struct poll_piece *run, const struct poll_piece *next)
{
    struct log_cuda_polls *logged = &run->logged;
    if (next->logged.correlation != logged->correlation ||
        next->logged.earlier_calls != logged->earlier_calls + logged->calls)
        return false;
    run->end_ns = max64(run->end_ns, next->end_ns);
    run->inside_ns = time_clamp(run->inside_ns + next->inside_ns);
    logged->calls = amount_add(logged->calls, next->logged.calls);
    logged->is_spin = next->logged.is_spin;
    logged->success = next->logged.success;
    return true;
}

/* A spin is a blocking call. It waited for what the poll that succeeded was about. */
static void add_row(struct scan *scan, const struct poll_piece *run)
{
    const struct log_cuda_polls *logged = &run->logged;
    struct cuda_row row = gpu_call(scan, logged->tid, logged->name,
                                   logged->success ? logged->success : logged->correlation);
    row.start_ns = run->start_ns;
    row.end_ns = run->end_ns;
    row.calls = logged->calls;
    row.between_ns = max64(run->end_ns - run->start_ns - max64(run->inside_ns, 0), 0);
    row.blocking = logged->is_spin ? BLOCKS_ON_DEVICE : BLOCKS_NOT;
    if (row.calls)
        TAPE_PUSH(&scan->tables[TABLE_CUDA], row);
}

static struct tape join_pieces(struct tape *pieces)
{
    struct tape runs = TAPE_OF(struct poll_piece);
    tape_sort(pieces, compare_pieces);
    for (int64_t next = 0; next < pieces->count;) {
        struct poll_piece run = *(const struct poll_piece *)tape_get(pieces, next++);
        while (next < pieces->count && absorb(&run, tape_get(pieces, next)))
            next++;
        TAPE_PUSH(&runs, run);
    }
    return runs;
}

/* A spin that the next takes up at once waited for the same. The collector cuts a long one in
 * two, after its first second. */
static void pass_successes_back(struct tape *runs)
{
    struct map later_rows = {0};
    for (int64_t row = runs->count - 1; row >= 0; row--) {
        struct poll_piece run = *(const struct poll_piece *)tape_get(runs, row);
        uint64_t key = hash_mix((uint64_t)run.logged.tid, (uint64_t)run.logged.name);
        int64_t *later_row = map_at(&later_rows, key, row);
        struct poll_piece later = *(const struct poll_piece *)tape_get(runs, *later_row);
        *later_row = row;
        if (!run.logged.success && run.logged.is_spin && later.logged.is_spin &&
            later.start_ns - run.end_ns <= (run.end_ns - run.start_ns) / 100)
            ((struct poll_piece *)tape_edit(runs, row))->logged.success = later.logged.success;
    }
    map_free(&later_rows);
}

void gpu_add_polls(struct scan *scan)
{
    struct tape runs = join_pieces(&scan->poll_pieces);
    tape_clear(&scan->poll_pieces);
    pass_successes_back(&runs);
    for (int64_t row = 0; row < runs.count; row++)
        add_row(scan, tape_get(&runs, row));
    tape_clear(&runs);
}
