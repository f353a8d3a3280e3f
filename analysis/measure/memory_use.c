#include "analysis/measure/memory_use.h"

#include <math.h>

#include "analysis/model/load.h"
#include "base/hash.h"
#include "engine/heap.h"

struct holding {
    struct memory_use use;
    struct heap ends; /* of the allocations that are live, with their bytes */
    int64_t bytes;
};

static void add_allocation(struct holding *holding, struct timeline *timeline, int64_t row,
                           struct period life)
{
    int64_t bytes = max64(0, timeline_value(timeline, COL_ALLOCATIONS_BYTES, row));
    struct memory_use *use = &holding->use;
    while (holding->ends.count && holding->ends.items[0].key <= life.start_ns)
        holding->bytes -= heap_pop(&holding->ends).value;
    bool is_freed = timeline_value(timeline, COL_ALLOCATIONS_FREED, row);
    heap_push(&holding->ends, is_freed ? life.end_ns : INT64_MAX, bytes);
    holding->bytes += bytes;
    if (holding->bytes > use->peak_bytes) {
        use->peak_bytes = holding->bytes;
        use->peak_ns = life.start_ns;
    }
    use->count++;
    use->bytes += bytes;
    use->unfreed_bytes += is_freed ? 0 : bytes;
}

static int compare_uses(const void *left, const void *right)
{
    const struct memory_use *a = left, *b = right;
    if (a->peak_bytes != b->peak_bytes)
        return COMPARE(b->peak_bytes, a->peak_bytes);
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->device != b->device ? COMPARE(a->device, b->device) : strcmp(a->kind, b->kind);
}

struct holdings {
    struct holding *items;
    size_t count, capacity;
    struct map places;
};

static struct holding *holding_of(struct holdings *holdings, struct timeline *timeline, int64_t row)
{
    struct memory_use use = {.rank = timeline_value(timeline, COL_ALLOCATIONS_RANK, row),
                             .device = timeline_value(timeline, COL_ALLOCATIONS_DEVICE, row),
                             .memory = timeline_word(timeline, COL_ALLOCATIONS_KIND, row),
                             .kind = timeline_text(timeline, COL_ALLOCATIONS_KIND, row)};
    uint64_t key = hash_mix(hash_mix(hash_mix(0, use.rank), use.device), use.memory);
    size_t place = *map_at(&holdings->places, key, (int64_t)holdings->count);
    if (place == holdings->count)
        VEC_PUSH(holdings, (struct holding){use});
    return &holdings->items[place];
}

static double share_of_gpu(struct timeline *timeline, const struct memory_use *use)
{
    int64_t capacity = timeline_value(timeline, COL_DEVICES_MEMORY, use->device);
    bool is_on_gpu = use->memory == MEMORY_DEVICE && capacity > 0;
    return is_on_gpu ? (double)use->peak_bytes / (double)capacity : NAN;
}

/* Once a log holds only totals, it does not say what was freed. */
static bool knows_releases(const struct run *run, int64_t rank)
{
    return !run->coverage.ranks || !run->coverage.ranks[rank].has_totals;
}

static void measure_memory(struct results *results, void *result)
{
    struct memory_uses *uses = result;
    const struct run *run = results->run;
    struct timeline *timeline = run->timeline;
    struct period part = run->narrowed ? run->recorded_window : (struct period){0, INT64_MAX};
    struct holdings holdings = {0};
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_ALLOCATIONS); row++) {
        int64_t rank = timeline_value(timeline, COL_ALLOCATIONS_RANK, row);
        int64_t start_ns = timeline_value(timeline, COL_ALLOCATIONS_START, row);
        int64_t end_ns = start_ns + timeline_value(timeline, COL_ALLOCATIONS_DURATION, row);
        if (rank >= 0 && run->ranks[rank].selected && period_holds(part, start_ns, end_ns))
            add_allocation(holding_of(&holdings, timeline, row), timeline, row,
                           (struct period){max64(start_ns, part.start_ns), end_ns});
    }
    VEC_EACH (&holdings, holding) {
        holding->use.peak_share = share_of_gpu(timeline, &holding->use);
        if (!knows_releases(run, holding->use.rank))
            holding->use.unfreed_bytes = -1;
        VEC_PUSH(&uses->list, holding->use);
        VEC_FREE(&holding->ends);
    }
    VEC_SORT(&uses->list, compare_uses);
    map_free(&holdings.places);
    free(holdings.items);
}

static const struct field memory_fields[] = {
    FIELD(memory_use, "rank", "rank", NUMBER, rank),
    FIELD(memory_use, "gpu", "GPU", NUMBER, device),
    FIELD(memory_use, "kind", "kind", TEXT, kind),
    FIELD(memory_use, "peak_bytes", "peak", BYTES, peak_bytes),
    OPTIONAL_FIELD(memory_use, "peak_share", "of the GPU", FRACTION, peak_share),
    FIELD(memory_use, "peak_ns", "at", TIME, peak_ns),
    FIELD(memory_use, "count", "allocations", COUNT, count),
    FIELD(memory_use, "bytes", "in all", BYTES, bytes),
    FIELD(memory_use, "unfreed_bytes", "never freed", BYTES, unfreed_bytes),
    {0},
};

static const struct sheet sheets[] = {
    {"memory", "Memory allocated through CUDA", memory_fields, SHEET_LIST(memory_uses, list)},
    {0},
};

const struct measure memory_uses_measure = {
    .compute = measure_memory,
    .size = sizeof(struct memory_uses),
    .stages = RUN_EVENTS,
    .sheets = sheets,
};
