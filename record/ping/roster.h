/* How the hosts of a launch find each other: a folder of cards among the logs. It is the user's
 * alone, because the cards hold the tokens.
 *
 *     .clocks-<launch id>/<clock>          the card; <clock> is a hash of the clock's id
 *     .clocks-<launch id>/<rank>.<clock>   empty; made once the card is whole, and gives the order
 *
 * Whatever returns false sets errno. */
#pragma once

#include "record/ping/address_file.h"

struct roster_entry {
    int rank;
    uint64_t clock;
};

struct roster {
    int folder;
    uint64_t own_clock;
    struct roster_entry *entries; /* by rising rank, as last listed */
    size_t count, capacity;
};

bool roster_open(struct roster *roster, const char *path, const char *clock_id);
void roster_close(struct roster *roster);

/* Of all the processes that share a clock, this succeeds in one. The others get EEXIST. */
bool roster_publish(const struct roster *roster, const struct card *card, int rank);

bool roster_read(const struct roster *roster, uint64_t clock, struct card *card);

/* Lists the folder again. Returns whether the number of hosts has changed. */
bool roster_refresh(struct roster *roster);

/* The clock to ask after `failures` others did not answer. False while this host is alone. */
bool roster_choose(const struct roster *roster, size_t failures, uint64_t *clock);
