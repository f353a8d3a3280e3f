/* Sorts by a 64-bit key in linear time. */
#pragma once

#include "base/vec.h"

struct radix_item {
    int64_t key;
    size_t place; /* of whatever has that key */
};

struct radix_list {
    struct radix_item *items;
    size_t count, capacity;
};

/* Keeps the order of equal keys. */
void radix_sort(struct radix_list *list);
