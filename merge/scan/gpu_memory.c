/* The handler for the GPU's memory. It pairs each allocation with its release, and samples the
 * memory in use at each of them. */
#include "merge/scan/handler.h"

struct memory_operation {
    int64_t time_ns;
    struct log_cuda_memory logged;
};

/* What a rank holds of one kind of memory on one GPU. */
struct memory_level {
    int64_t device, kind, name; /* name: of its samples, or NONE if it has none */
    int64_t bytes;
    int64_t sample, time_ns; /* its last row of /gpu_samples, and when */
};

struct memory_state {
    struct scan *scan;
    struct tape operations;
    struct map live; /* rows of /allocations, by address */
    struct map places;
    VEC(struct memory_level) levels;
};

static void begin(struct scan *scan, void *state)
{
    *(struct memory_state *)state = (struct memory_state){scan, TAPE_OF(struct memory_operation)};
}

static void take(struct scan *scan, void *state, struct scan_stream *stream,
                 const struct log_record *record)
{
    (void)stream;
    if (record->kind != LOG_CUDA_MEMORY)
        return;
    struct memory_operation operation = {.logged = record->cuda_memory};
    if (!scan_place_gpu_event(scan, record->ticks, 0, &operation.time_ns, &(int64_t){0}))
        return;
    scan_cover(scan, operation.time_ns, operation.time_ns);
    TAPE_PUSH(&((struct memory_state *)state)->operations, operation);
}

static struct memory_level *level_of(struct memory_state *memory,
                                     const struct allocation_row *allocation)
{
    const struct catalog *catalog = &memory->scan->job->catalog;
    int64_t count = (int64_t)memory->levels.count;
    int64_t place =
        *map_at(&memory->places, pack_halves(allocation->device, allocation->kind), count);
    if (place == count) {
        int64_t name = catalog_memory_name(catalog, memory->scan->rank->number, allocation->kind);
        VEC_PUSH(&memory->levels,
                 (struct memory_level){allocation->device, allocation->kind, name, .sample = NONE});
    }
    return &memory->levels.items[place];
}

static void add_sample(struct scan *scan, struct memory_level *level, int64_t time_ns)
{
    struct sample_row row = {level->device, level->name, time_ns, time_ns};
    double bytes = (double)level->bytes;
    memcpy(&row.value_bits, &bytes, sizeof bytes);
    if (level->name == NONE || level->device == NONE)
        return;
    /* Viewers take one value for one time. */
    if (level->time_ns == time_ns && level->sample != NONE)
        *(struct sample_row *)tape_edit(&scan->tables[TABLE_SAMPLES], level->sample) = row;
    else
        level->sample = TAPE_PUSH(&scan->tables[TABLE_SAMPLES], row);
    level->time_ns = time_ns;
}

static void change_level(struct memory_state *memory, const struct allocation_row *allocation,
                         int64_t bytes, int64_t time_ns)
{
    struct memory_level *level = level_of(memory, allocation);
    level->bytes = amount_of(max64(level->bytes + bytes, 0));
    add_sample(memory->scan, level, time_ns);
}

static void release(struct memory_state *memory, uint64_t address, int64_t time_ns)
{
    const int64_t *row = map_find(&memory->live, address);
    if (!row)
        return;
    struct allocation_row *allocation = tape_edit(&memory->scan->tables[TABLE_ALLOCATIONS], *row);
    allocation->end_ns = time_ns;
    allocation->freed = true;
    change_level(memory, allocation, -allocation->bytes, time_ns);
    map_remove(&memory->live, address);
}

/* An address that comes again was freed, whether or not a record says so. */
static void pair(struct memory_state *memory, const struct memory_operation *operation)
{
    struct scan *scan = memory->scan;
    const struct log_cuda_memory *logged = &operation->logged;
    release(memory, (uint64_t)logged->address, operation->time_ns);
    if (!logged->allocates)
        return;
    struct allocation_row row = {
        definitions_device(scan->definitions, logged->device), scan_string(scan, logged->kind),
        max64(amount_of(logged->bytes), 0), operation->time_ns, scan->rank->summary.last_ns};
    *map_at(&memory->live, (uint64_t)logged->address, 0) =
        TAPE_PUSH(&scan->tables[TABLE_ALLOCATIONS], row);
    change_level(memory, &row, row.bytes, row.start_ns);
}

static int compare_operations(const void *a, const void *b)
{
    return COMPARE(((const struct memory_operation *)a)->time_ns,
                   ((const struct memory_operation *)b)->time_ns);
}

static void end(struct scan *scan, void *state)
{
    struct memory_state *memory = state;
    struct tape *operations = &memory->operations;
    tape_sort(operations, compare_operations);
    for (int64_t i = 0; i < operations->count; i++)
        pair(memory, tape_get(operations, i));
    /* Past --max-size the operations are missing, and the level is not known. */
    VEC_EACH (&memory->levels, level)
        if (level->bytes && !scan->coverage.is_summed)
            add_sample(scan, level, scan->rank->summary.last_ns);
    tape_clear(operations);
    map_free(&memory->live);
    map_free(&memory->places);
    VEC_FREE(&memory->levels);
}

const struct handler gpu_memory_handler = {CLASS_CUDA, sizeof(struct memory_state), begin, take,
                                           .end = end};
