#include "record/filter/tally.h"

#include <string.h>

static uint16_t *place_of(struct tally *tally, const struct tally_key *key)
{
    uint64_t hash = 0;
    for (int i = 0; i < TALLY_KEY_FIELDS; i++)
        hash = hash * 1000003 + (uint64_t)key->fields[i];
    for (hash = hash * UINT64_C(0x9e3779b97f4a7c15) >> 40;; hash++) {
        uint16_t *place = &tally->places[hash % (sizeof tally->places / sizeof *place)];
        if (!*place || memcmp(&tally->entries[*place - 1].key, key, sizeof *key) == 0)
            return place;
    }
}

struct tally_entry *tally_at(struct tally *tally, const struct tally_key *key, int limit)
{
    uint16_t *place = place_of(tally, key);
    if (!*place && tally->count < limit) {
        tally->entries[tally->count++] = (struct tally_entry){.key = *key};
        *place = (uint16_t)tally->count;
    }
    return *place ? &tally->entries[*place - 1] : NULL;
}

void tally_drain(struct tally *tally, bool (*take)(const struct tally_entry *entry))
{
    int count = tally->count;
    if (!count)
        return;
    tally->count = 0;
    memset(tally->places, 0, sizeof tally->places);
    for (int i = 0; i < count; i++) {
        struct tally_entry entry = tally->entries[i];
        if (!take(&entry))
            *tally_at(tally, &entry.key, TALLY_CAPACITY) = entry;
    }
}
