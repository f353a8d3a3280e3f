/* A host's card: how to reach its clock. It holds numeric addresses, so no name is ever resolved.
 */
#pragma once

#include "launch/launch.h"
#include "record/ping/datagram.h"
#include "record/ping/port.h"

enum { CARD_ADDRESSES = 8 };

struct card {
    uint32_t magic;
    uint16_t port, address_count;
    struct token token;
    uint64_t network; /* equal in two processes if they share a loopback device; 0 if unknown */
    struct in6_addr addresses[CARD_ADDRESSES];
    char clock_id[CLOCK_ID_BYTES];
};

/* Fills in all of this host's but the port. False, with errno, without a random token. */
bool card_make(struct card *card, const char *clock_id);

/* For one that was read from a file. */
bool card_is_valid(const struct card *card);

/* Where the host of `other` may be reached from that of `own`. Returns how many there are. */
int card_endpoints(const struct card *other, const struct card *own,
                   struct endpoint endpoints[CARD_ADDRESSES]);
