/* A binary heap: items[0] is the first to go. A zeroed one is empty, and gives the value with the
 * smallest key first. One with `precedes` holds pointers instead, in that order. */
#pragma once

#include "base/vec.h"

struct heap_item {
    int64_t key;
    union {
        int64_t value;
        void *pointer;
    };
};

struct heap {
    struct heap_item *items;
    size_t count, capacity;
    bool (*precedes)(const void *a, const void *b);
};

static inline bool heap_is_before(const struct heap *heap, struct heap_item a, struct heap_item b)
{
    return heap->precedes ? heap->precedes(a.pointer, b.pointer) : a.key < b.key;
}

static inline void heap_push_item(struct heap *heap, struct heap_item item)
{
    VEC_RESERVE(heap, heap->count + 1);
    size_t at = heap->count++;
    for (; at && heap_is_before(heap, item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

static inline void heap_push(struct heap *heap, int64_t key, int64_t value)
{
    heap_push_item(heap, (struct heap_item){.key = key, .value = value});
}

static inline void heap_push_pointer(struct heap *heap, void *pointer)
{
    heap_push_item(heap, (struct heap_item){.pointer = pointer});
}

/* Restores the order after items[0] has changed. */
static inline void heap_settle(struct heap *heap)
{
    struct heap_item *items = heap->items, item = items[0];
    size_t at = 0, count = heap->count;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap_is_before(heap, items[child + 1], items[child]);
        if (!heap_is_before(heap, items[child], item))
            break;
        items[at] = items[child];
    }
    items[at] = item;
}

/* The heap must not be empty. */
static inline struct heap_item heap_pop(struct heap *heap)
{
    struct heap_item first = heap->items[0];
    heap->items[0] = heap->items[--heap->count];
    heap_settle(heap);
    return first;
}
