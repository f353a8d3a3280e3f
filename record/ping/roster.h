/* How the hosts of a launch find each other: a folder of address files among the logs. It is the
 * user's alone, because the address files hold the tokens.
 *
 *     .clocks-<launch id>/<clock>          the address file; <clock> is a hash of the clock's id
 *     .clocks-<launch id>/<rank>.<clock>   empty; made once the address file is whole, and gives
 * the order
 *
 * Whatever returns false sets errno. */
#pragma once

#include "launch/launch.h"
#include "record/ping/port.h"

/* An address file: how to reach a host's clock. It holds numeric addresses, so no name is ever
 * resolved. */

enum { MAX_HOST_ADDRESSES = 8 };

struct address_file {
    uint32_t magic;
    uint16_t port, address_count;
    struct token token;
    uint64_t network; /* equal in two processes if they share a loopback device; 0 if unknown */
    struct in6_addr addresses[MAX_HOST_ADDRESSES];
    char clock_id[CLOCK_ID_BYTES];
};

/* Fills in all of this host's but the port. False, with errno, without a random token. */
bool address_file_make(struct address_file *file, const char *clock_id);

/* For one that was read from a file. */
bool address_file_is_valid(const struct address_file *file);

/* Where the host of `other` may be reached from that of `own`. Returns how many there are. */
int address_file_endpoints(const struct address_file *other, const struct address_file *own,
                           struct endpoint endpoints[MAX_HOST_ADDRESSES]);

/* The folder */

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
bool roster_publish(const struct roster *roster, const struct address_file *file, int rank);

bool roster_read(const struct roster *roster, uint64_t clock, struct address_file *file);

/* Lists the folder again. Returns whether the number of hosts has changed. */
bool roster_refresh(struct roster *roster);

/* The clock to ask after `failures` others did not answer. False while this host is alone. */
bool roster_choose(const struct roster *roster, size_t failures, uint64_t *clock);
