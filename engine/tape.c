#include "engine/tape.h"

#include "engine/heap.h"

enum { FEW_PAGES = 3, MANY_PAGES = 256 };

static size_t rows_in_page(const struct tape *tape, size_t number)
{
    int64_t rest = tape->count - (int64_t)(number << PAGE_SHIFT);
    return (size_t)min64(rest, PAGE_ROWS);
}

/* Returns the memory that the page had. */
static int64_t *evict(struct tape *tape, size_t number)
{
    struct tape_page *page = &tape->pages.items[number];
    int64_t *rows = page->rows;
    if (page->changed) {
        scratch_drop(&page->blob);
        page->blob = pack_store(rows, rows_in_page(tape, number), tape->fields, &tape->buffer);
    }
    *page = (struct tape_page){.blob = page->blob, .was_evicted = true};
    return rows;
}

/* Few pages stay in the processor's cache; a user who comes back to old ones is given more. */
static int64_t *make_room(struct tape *tape, size_t number)
{
    if (tape->resident.count < (tape->pages.items[number].was_evicted ? MANY_PAGES : FEW_PAGES)) {
        VEC_PUSH(&tape->resident, number);
        return memory_resize(NULL, PAGE_ROWS * tape->fields, sizeof(int64_t));
    }
    size_t *place = &tape->resident.items[tape->next_victim++ % tape->resident.count];
    int64_t *rows = evict(tape, *place);
    *place = number;
    return rows;
}

struct tape_page *tape_fetch(struct tape *tape, size_t number)
{
    if (number == tape->pages.count)
        VEC_PUSH(&tape->pages, (struct tape_page){0});
    struct tape_page *page = &tape->pages.items[number];
    page->rows = make_room(tape, number);
    if (page->blob.size)
        pack_load(page->blob, page->rows, rows_in_page(tape, number), tape->fields, &tape->buffer);
    return page;
}

void tape_park(struct tape *tape)
{
    VEC_EACH (&tape->resident, number)
        free(evict(tape, *number));
    VEC_EACH (&tape->pages, page)
        page->was_evicted = false;
    VEC_FREE(&tape->resident);
    parcel_free(&tape->buffer);
}

void tape_clear(struct tape *tape)
{
    VEC_EACH (&tape->pages, page) {
        scratch_drop(&page->blob);
        free(page->rows);
    }
    VEC_FREE(&tape->pages);
    VEC_FREE(&tape->resident);
    parcel_free(&tape->buffer);
    tape->count = 0;
}

void tape_reader_fetch(struct tape_reader *reader, int64_t row)
{
    const struct tape *tape = reader->tape;
    size_t number = (size_t)row >> PAGE_SHIFT;
    if (!reader->rows)
        reader->rows = memory_resize(NULL, rows_in_page(tape, 0) * tape->fields, sizeof(int64_t));
    reader->first = (int64_t)(number << PAGE_SHIFT);
    reader->count = (int64_t)rows_in_page(tape, number);
    pack_load(tape->pages.items[number].blob, reader->rows, (size_t)reader->count, tape->fields,
              &reader->buffer);
}

void tape_reader_free(struct tape_reader *reader)
{
    free(reader->rows);
    parcel_free(&reader->buffer);
}

/* An external merge sort: runs that fit in memory, then merges of a bounded number of them. */

enum { RUN_ROWS = 1 << 15, FAN_IN = 128 };

typedef int comparison(const void *, const void *);

static void append(struct tape *tape, const void *row)
{
    memcpy(tape_edit(tape, tape->count), row, tape->fields * sizeof(int64_t));
    tape->count++;
}

static bool is_sorted(const struct tape *tape, comparison *compare)
{
    struct tape_reader reader = {.tape = tape};
    int64_t *previous = memory_zeroed(tape->fields, sizeof *previous);
    const void *row;
    for (int64_t i = 0; (row = tape_read(&reader, i)) && (!i || compare(previous, row) <= 0); i++)
        memcpy(previous, row, tape->fields * sizeof *previous);
    free(previous);
    tape_reader_free(&reader);
    return !row;
}

static int compare_places(const void *a, const void *b, void *compare)
{
    const int64_t *first = *(const int64_t *const *)a, *second = *(const int64_t *const *)b;
    int order = (*(comparison **)compare)(first, second);
    return order ? order : COMPARE(first, second);
}

static struct tape make_run(const struct tape *tape, int64_t first, comparison *compare)
{
    struct tape_reader reader = {.tape = tape};
    size_t count = (size_t)min64(tape->count - first, RUN_ROWS);
    size_t row_bytes = tape->fields * sizeof(int64_t);
    char *rows = memory_resize(NULL, count, row_bytes);
    void **places = memory_resize(NULL, count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = memcpy(rows + i * row_bytes, tape_read(&reader, first + (int64_t)i), row_bytes);
    qsort_r(places, count, sizeof *places, compare_places, &compare);

    struct tape run = {.fields = tape->fields};
    for (size_t i = 0; i < count; i++)
        append(&run, places[i]);
    tape_park(&run);
    free(places);
    free(rows);
    tape_reader_free(&reader);
    return run;
}

struct run_head {
    struct tape_reader reader;
    int64_t number;
    const void *row;
    comparison *compare;
};

static bool head_precedes(const void *a, const void *b)
{
    const struct run_head *first = a, *second = b;
    int order = first->compare(first->row, second->row);
    return order ? order < 0 : first < second;
}

/* Uses the runs up. */
static struct tape merge_runs(struct tape *runs, size_t count, comparison *compare)
{
    if (count == 1)
        return runs[0];
    struct tape merged = {.fields = runs[0].fields};
    struct run_head heads[FAN_IN];
    struct heap heap = {.precedes = head_precedes};
    for (size_t i = 0; i < count; i++) {
        heads[i] = (struct run_head){.reader.tape = &runs[i], .compare = compare};
        heads[i].row = tape_read(&heads[i].reader, 0);
        heap_push_pointer(&heap, &heads[i]);
    }
    while (heap.count) {
        struct run_head *head = heap.items[0].pointer;
        append(&merged, head->row);
        head->row = tape_read(&head->reader, ++head->number);
        if (head->row)
            heap_settle(&heap);
        else
            heap_pop(&heap);
    }
    for (size_t i = 0; i < count; i++) {
        tape_reader_free(&heads[i].reader);
        tape_clear(&runs[i]);
    }
    VEC_FREE(&heap);
    tape_park(&merged);
    return merged;
}

void tape_sort(struct tape *tape, comparison *compare)
{
    tape_park(tape);
    if (is_sorted(tape, compare))
        return;
    size_t count = (size_t)(tape->count + RUN_ROWS - 1) / RUN_ROWS;
    struct tape *runs = memory_zeroed(count, sizeof *runs);
    for (size_t i = 0; i < count; i++)
        runs[i] = make_run(tape, (int64_t)i * RUN_ROWS, compare);
    tape_clear(tape);
    for (; count > 1; count = (count + FAN_IN - 1) / FAN_IN)
        for (size_t i = 0; i < count; i += FAN_IN)
            runs[i / FAN_IN] =
                merge_runs(runs + i, count - i < FAN_IN ? count - i : FAN_IN, compare);
    *tape = runs[0];
    free(runs);
}
