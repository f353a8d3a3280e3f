#include "record/filter/sum_table.h"

#include <string.h>

static uint16_t *place_of(struct sum_table *table, const union sum_key *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof key->words / sizeof *key->words; i++)
        hash = hash * 1000003 + (uint64_t)key->words[i];
    for (hash = hash * UINT64_C(0x9e3779b97f4a7c15) >> 40;; hash++) {
        uint16_t *place = &table->places[hash % (sizeof table->places / sizeof *place)];
        if (!*place ||
            memcmp(table->entries[*place - 1].key.words, key->words, sizeof key->words) == 0)
            return place;
    }
}

struct keyed_sum *sum_table_at(struct sum_table *table, const union sum_key *key, int limit)
{
    uint16_t *place = place_of(table, key);
    if (!*place && table->count < limit) {
        table->entries[table->count++] = (struct keyed_sum){.key = *key};
        *place = (uint16_t)table->count;
    }
    return *place ? &table->entries[*place - 1] : NULL;
}

void sum_table_drain(struct sum_table *table, bool (*take)(const struct keyed_sum *entry))
{
    int count = table->count;
    if (!count)
        return;
    table->count = 0;
    memset(table->places, 0, sizeof table->places);
    for (int i = 0; i < count; i++) {
        struct keyed_sum entry = table->entries[i];
        if (!take(&entry))
            *sum_table_at(table, &entry.key, SUM_TABLE_CAPACITY) = entry;
    }
}
