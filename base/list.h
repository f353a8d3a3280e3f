/* A growable array for guest code: unlike base/vec.h it survives a lack of memory. A zeroed one is
 * empty. */
#pragma once

#include <stdlib.h>

struct list {
    void *items;
    size_t count, capacity;
};

/* Room for one more item of `size` bytes; NULL without memory. Items may move. */
static inline void *list_add(struct list *list, size_t size)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 16;
        void *items = realloc(list->items, capacity * size);
        if (!items)
            return NULL;
        list->items = items;
        list->capacity = capacity;
    }
    return (char *)list->items + size * list->count++;
}
