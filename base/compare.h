/* The order of numbers. For doubles, math.h has fmin() and fmax(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* `low` wins if it is above `high`. */
static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return max64(low, min64(value, high));
}

static inline size_t count_before(const void *items, size_t count, size_t size, size_t offset,
                                  int64_t key, bool or_equal)
{
    size_t before = 0;
    for (size_t above = count; before < above;) {
        size_t middle = (before + above) / 2;
        int64_t value = *(const int64_t *)((const char *)items + middle * size + offset);
        if (value < key || (or_equal && value == key))
            before = middle + 1;
        else
            above = middle;
    }
    return before;
}

/* In an array that is sorted by an int64_t member: the first place where that is `key` or more,
 * and the first where it is more. Else the count. */
#define FIRST_FROM(items, count, member, key) \
    count_before(items, count, sizeof *(items), offsetof(__typeof__(*(items)), member), key, false)
#define FIRST_AFTER(items, count, member, key) \
    count_before(items, count, sizeof *(items), offsetof(__typeof__(*(items)), member), key, true)
