/* A byte at a time from the lowest, leaving out the bytes in which all keys agree. */
#include "engine/radix.h"

static uint8_t byte_of(int64_t key, int shift)
{
    return (uint8_t)(((uint64_t)key ^ UINT64_C(1) << 63) >> shift);
}

static void sort_by_byte(const struct radix_list *list, int shift, struct radix_item *sorted)
{
    size_t next[256 + 1] = {0};
    for (size_t i = 0; i < list->count; i++)
        next[byte_of(list->items[i].key, shift) + 1]++;
    for (size_t byte = 0; byte < 256; byte++)
        next[byte + 1] += next[byte];
    for (size_t i = 0; i < list->count; i++)
        sorted[next[byte_of(list->items[i].key, shift)]++] = list->items[i];
}

void radix_sort(struct radix_list *list)
{
    uint64_t changing = 0;
    for (size_t i = 0; i < list->count; i++)
        changing |= (uint64_t)(list->items[i].key ^ list->items[0].key);
    struct radix_item *spare = memory_resize(NULL, list->count, sizeof *spare);
    for (int shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(changing >> shift))
            continue;
        struct radix_item *unsorted = list->items;
        sort_by_byte(list, shift, spare);
        *list = (struct radix_list){spare, list->count, list->count};
        spare = unsorted;
    }
    free(spare);
}
