/* Shares each wait out among its causes, to the nanosecond. Where a cause is itself a wait, that
 * one carries the blame on, so waits are taken from the last to the first.
 *
 * Each thread takes a slice of the run, an epoch at a time, and within that a rank at a time:
 * strict order over thousands of ranks would miss the cache at every step. Blame that reaches a
 * wait after its turn is settled at the epoch's end, and blame for another slice at the very end.
 */
#include "analysis/measure/excess.h"
#include "analysis/measure/measure.h"
#include "analysis/measure/tally.h"
#include "engine/heap.h"
#include "engine/pool.h"

enum { INDEX_BITS = 40, SLICES = 32, WAITS_PER_EPOCH = 32 /* of a rank */ };

struct blaming {
    struct excess excess;
    struct map blame, carried; /* ns by share_key(), and by wait_key() */
    struct heap queue;         /* wait_key()s that carry blame after their turn, the last first */
    int64_t *done_from;        /* by rank: its waits from this index on have had their turn */
    int64_t spare_passes;      /* see charge() */
    struct place longest;
};

struct slicing {
    const struct run *run;
    int64_t slices, epochs, waits; /* epochs: of a slice */
    struct blaming *all;
};

static int64_t wait_key(int64_t rank, int64_t index)
{
    return rank << INDEX_BITS | index;
}

static int64_t index_of(int64_t key)
{
    return key % (INT64_C(1) << INDEX_BITS);
}

static void queue_wait(struct blaming *blaming, int64_t key)
{
    const struct rank_run *rank = &blaming->excess.run->ranks[key >> INDEX_BITS];
    heap_push(&blaming->queue, -waits_at(rank, index_of(key)).end_ns, key);
}

static void carry(struct blaming *blaming, int64_t key, int64_t ns)
{
    int64_t *carried_ns = map_at(&blaming->carried, key, 0);
    if (!*carried_ns && index_of(key) >= blaming->done_from[key >> INDEX_BITS])
        queue_wait(blaming, key);
    *carried_ns += ns;
}

static int64_t take_carried(struct blaming *blaming, int64_t key)
{
    const int64_t *found = map_find(&blaming->carried, key);
    int64_t ns = found ? *found : 0;
    if (found)
        map_remove(&blaming->carried, key);
    return ns;
}

/* Among waits that end at the same time, blame could go round for ever. So it passes between such
 * waits only so often, and then stays with the call. */
static void charge(struct blaming *blaming, struct wait wait, struct culprit culprit, int64_t ns)
{
    const struct run *run = blaming->excess.run;
    if (culprit.wait >= 0) {
        struct wait earlier = waits_at(&run->ranks[wait.cause], culprit.wait);
        if (earlier.end_ns < wait.end_ns || blaming->spare_passes-- > 0) {
            carry(blaming, wait_key(wait.cause, culprit.wait), ns);
            return;
        }
        culprit.activity =
            earlier.kind == WAIT_IN_NCCL
                ? run_get(run, COL_KERNELS_NAME, earlier.row) * ACTIVITY_KINDS + ACTIVITY_KERNEL
                : run_point(run, earlier.row)->name * ACTIVITY_KINDS + ACTIVITY_MPI;
    }
    *map_at(&blaming->blame, share_key(wait.cause, culprit.activity), 0) += ns;
}

static void share_out(struct blaming *blaming, int64_t key, struct wait wait, int64_t ns)
{
    struct excess *excess = &blaming->excess;
    excess_find(excess, key >> INDEX_BITS, index_of(key), wait, ns);
    double weight = 0, passed = 0;
    VEC_EACH (&excess->culprits, culprit)
        weight += culprit->weight;
    int64_t given_ns = 0;
    VEC_EACH (&excess->culprits, culprit) {
        passed += culprit->weight;
        int64_t due_ns =
            passed < weight ? min64(ns, (int64_t)((double)ns * passed / weight + 0.5)) : ns;
        if (due_ns > given_ns)
            charge(blaming, wait, *culprit, due_ns - given_ns);
        given_ns = max64(given_ns, due_ns);
    }
}

static void settle_carried(struct blaming *blaming)
{
    while (blaming->queue.count) {
        int64_t key = heap_pop(&blaming->queue).value;
        struct wait wait = waits_at(&blaming->excess.run->ranks[key >> INDEX_BITS], index_of(key));
        share_out(blaming, key, wait, take_carried(blaming, key));
    }
}

/* How many of the rank's waits lie before this epoch of the run. */
static int64_t epoch_start(const struct slicing *slicing, int64_t rank, int64_t epoch, int64_t hint)
{
    const struct packed *starts = &slicing->run->ranks[rank].waits.start;
    struct period window = slicing->run->window;
    int64_t epochs = slicing->slices * slicing->epochs;
    if (epoch == 0 || epoch == epochs)
        return epoch ? starts->count : 0;
    int64_t ns = window.start_ns + (window.end_ns - window.start_ns) / epochs * epoch;
    return packed_last_below(starts, 0, starts->count, ns, hint) + 1;
}

static bool is_longer(struct place a, struct place b)
{
    int order = COMPARE(a.end_ns - a.start_ns, b.end_ns - b.start_ns);
    return order ? order > 0 : a.start_ns != b.start_ns ? a.start_ns < b.start_ns : a.rank < b.rank;
}

static void note_length(struct blaming *blaming, struct wait wait)
{
    struct place place = {wait.cause, wait.end_ns - wait.ns, wait.end_ns};
    if (is_longer(place, blaming->longest))
        blaming->longest = place;
}

/* These have no turns. They join the blame that is left to be settled at the very end. */
static void queue_nccl_waits(struct blaming *blaming, int64_t rank)
{
    const struct rank_run *own = &blaming->excess.run->ranks[rank];
    for (int64_t index = waits_count(own); own->selected && index < waits_end(own); index++) {
        struct wait wait = waits_at(own, index);
        if (wait.ns) {
            carry(blaming, wait_key(rank, index), wait.ns);
            note_length(blaming, wait);
        }
    }
}

static void take_turn(struct blaming *blaming, int64_t rank, int64_t index)
{
    const struct rank_run *own = &blaming->excess.run->ranks[rank];
    struct wait wait = waits_at(own, index);
    int64_t own_ns = own->selected ? wait.ns : 0, key = wait_key(rank, index);
    int64_t ns = own_ns + take_carried(blaming, key);
    if (ns)
        share_out(blaming, key, wait, ns);
    if (own_ns)
        note_length(blaming, wait);
}

/* A slice's bounds take no hint, so that its neighbour finds the same even if threads
 * have left the waits out of order. */
static void blame_slice(const struct slicing *slicing, int64_t slice, struct blaming *blaming)
{
    int64_t ranks = slicing->run->rank_count, first_epoch = slice * slicing->epochs;
    int64_t *done_from = blaming->done_from, *first = memory_zeroed(ranks, sizeof *first);
    for (int64_t rank = 0; rank < ranks; rank++) {
        first[rank] = epoch_start(slicing, rank, first_epoch, 0);
        done_from[rank] = epoch_start(slicing, rank, first_epoch + slicing->epochs, 0);
    }
    for (int64_t epoch = slicing->epochs - 1; epoch >= 0; epoch--) {
        for (int64_t rank = 0; rank < ranks; rank++) {
            int64_t until =
                epoch ? epoch_start(slicing, rank, first_epoch + epoch, done_from[rank]) : 0;
            while (done_from[rank] > max64(until, first[rank]))
                take_turn(blaming, rank, --done_from[rank]);
        }
        settle_carried(blaming);
    }
    free(first);
}

static struct blaming blaming_start(const struct slicing *slicing)
{
    return (struct blaming){excess_start(slicing->run),
                            .done_from = memory_zeroed(slicing->run->rank_count, sizeof(int64_t)),
                            .spare_passes = 16 * slicing->waits, .longest = {-1}};
}

static void blaming_free(struct blaming *blaming)
{
    excess_free(&blaming->excess);
    map_free(&blaming->blame);
    map_free(&blaming->carried);
    VEC_FREE(&blaming->queue);
    free(blaming->done_from);
}

static void add_to_all(struct blaming *all, const struct blaming *own)
{
    for (size_t i = 0; i < own->blame.capacity; i++)
        if (own->blame.slots[i].used)
            *map_at(&all->blame, own->blame.slots[i].key, 0) += own->blame.slots[i].value;
    for (size_t i = 0; i < own->carried.capacity; i++)
        if (own->carried.slots[i].used)
            carry(all, (int64_t)own->carried.slots[i].key, own->carried.slots[i].value);
    if (is_longer(own->longest, all->longest))
        all->longest = own->longest;
}

static void blame_slices(void *context, struct rows slices)
{
    struct slicing *slicing = context;
    for (int64_t slice = slices.first; slice < slices.end; slice++) {
        struct blaming own = blaming_start(slicing);
        blame_slice(slicing, slice, &own);
        pool_lock();
        add_to_all(slicing->all, &own);
        pool_unlock();
        blaming_free(&own);
    }
}

void blame_measure(struct results *results)
{
    const struct run *run = results->run;
    int64_t waits = 0;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        waits += waits_end(&run->ranks[rank]);
    int64_t epochs = waits / (WAITS_PER_EPOCH * run->rank_count) + 1,
            slices = min64(epochs, SLICES);
    struct slicing slicing = {run, slices, epochs / slices, waits};
    struct blaming all = blaming_start(&slicing);
    slicing.all = &all;
    pool_for(slicing.slices, 1, blame_slices, &slicing);
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        queue_nccl_waits(&all, rank);
    settle_carried(&all);
    shares_from_map(results, &all.blame, results->overview.wait_ns, &results->blame);
    blaming_free(&all);

    VEC_EACH (&results->blame, share) {
        struct rank_result *result = rank_times_find(results, share->rank);
        if (result)
            result->blame_ns += share->ns;
    }
    struct place longest = all.longest;
    results->longest_wait =
        results_place(results, longest.rank, (struct period){longest.start_ns, longest.end_ns});
}
