/* Pairs each allocation with its release, and samples the memory in use at each of them. */
#include "merge/scan/gpu.h"

/* What a rank holds of one kind of memory on one GPU. */
struct level {
    int64_t device, kind, name; /* name: of its samples, or NONE if it has none */
    int64_t bytes;
    int64_t sample, time_ns; /* its last row of /gpu_samples, and when */
};

struct pairing {
    struct scan *scan;
    struct map live; /* rows of /allocations, by address */
    struct map places;
    VEC(struct level) levels;
};

void gpu_take_memory(struct scan *scan, int64_t ticks, const struct log_cuda_memory *logged)
{
    struct memory_operation operation = {.logged = *logged};
    if (!gpu_place(scan, ticks, 0, &operation.time_ns, &(int64_t){0}))
        return;
    scan_cover(scan, operation.time_ns, operation.time_ns);
    TAPE_PUSH(&scan->memory_operations, operation);
}

static struct level *level_of(struct pairing *pairing, const struct allocation_row *allocation)
{
    const struct catalog *catalog = &pairing->scan->job->catalog;
    int64_t count = (int64_t)pairing->levels.count;
    int64_t place =
        *map_at(&pairing->places, gpu_stream_key(allocation->device, allocation->kind), count);
    if (place == count) {
        char *name = catalog_name_memory(catalog_text(catalog, allocation->kind),
                                         pairing->scan->rank->number);
        VEC_PUSH(&pairing->levels, (struct level){allocation->device, allocation->kind,
                                                  catalog_find(catalog, name), .sample = NONE});
        free(name);
    }
    return &pairing->levels.items[place];
}

static void add_sample(struct scan *scan, struct level *level, int64_t time_ns)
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

static void change_level(struct pairing *pairing, const struct allocation_row *allocation,
                         int64_t bytes, int64_t time_ns)
{
    struct level *level = level_of(pairing, allocation);
    level->bytes = amount_of(max64(level->bytes + bytes, 0));
    add_sample(pairing->scan, level, time_ns);
}

static void release(struct pairing *pairing, uint64_t address, int64_t time_ns)
{
    const int64_t *row = map_find(&pairing->live, address);
    if (!row)
        return;
    struct allocation_row *allocation = tape_edit(&pairing->scan->tables[TABLE_ALLOCATIONS], *row);
    allocation->end_ns = time_ns;
    allocation->freed = true;
    change_level(pairing, allocation, -allocation->bytes, time_ns);
    map_remove(&pairing->live, address);
}

/* An address that comes again was freed, whether or not a record says so. */
static void pair(struct pairing *pairing, const struct memory_operation *operation)
{
    struct scan *scan = pairing->scan;
    const struct log_cuda_memory *logged = &operation->logged;
    release(pairing, (uint64_t)logged->address, operation->time_ns);
    if (!logged->allocates)
        return;
    struct allocation_row row = {
        definitions_device(scan->definitions, logged->device), scan_string(scan, logged->kind),
        max64(amount_of(logged->bytes), 0), operation->time_ns, scan->rank->summary.last_ns};
    *map_at(&pairing->live, (uint64_t)logged->address, 0) =
        TAPE_PUSH(&scan->tables[TABLE_ALLOCATIONS], row);
    change_level(pairing, &row, row.bytes, row.start_ns);
}

static int compare_operations(const void *a, const void *b)
{
    return COMPARE(((const struct memory_operation *)a)->time_ns,
                   ((const struct memory_operation *)b)->time_ns);
}

void gpu_pair_allocations(struct scan *scan)
{
    struct tape *operations = &scan->memory_operations;
    struct pairing pairing = {scan};
    tape_sort(operations, compare_operations);
    for (int64_t i = 0; i < operations->count; i++)
        pair(&pairing, tape_get(operations, i));
    /* Past --max-size the operations are missing, and the level is not known. */
    VEC_EACH (&pairing.levels, level)
        if (level->bytes && !scan->windows.is_summed)
            add_sample(scan, level, scan->rank->summary.last_ns);
    tape_clear(operations);
    map_free(&pairing.live);
    map_free(&pairing.places);
    VEC_FREE(&pairing.levels);
}
