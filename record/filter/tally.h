/* Sums by key, in fixed space. A zeroed one is empty, and its pages cost nothing until used. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TALLY_KEY_FIELDS = 6, TALLY_CAPACITY = 1 << 15 };

struct tally_key {
    int64_t fields[TALLY_KEY_FIELDS];
};

struct tally_entry {
    struct tally_key key;
    int64_t count, bytes, ticks;
};

struct tally {
    int count;
    uint16_t places[2 * TALLY_CAPACITY]; /* by hash: 1 + a place in `entries`, or 0 */
    struct tally_entry entries[TALLY_CAPACITY];
};

/* NULL if the key is new and there are `limit` entries already. */
struct tally_entry *tally_at(struct tally *tally, const struct tally_key *key, int limit);

/* Shows `take` each entry, and removes those for which it returns true. */
void tally_drain(struct tally *tally, bool (*take)(const struct tally_entry *entry));
