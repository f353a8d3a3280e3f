/* Finds the small transfers of one rank that could travel together. A burst is a series of one
 * subject's calls between which the program does less than the calls take. Packed, it would send
 * one packet to each of its peers.
 *
 * A transfer costs 1, and 1 more for every SMALL_TRANSFER_BYTES. So 64 messages of 128 bytes to one
 * peer cost 65, and packed they cost 2: of their time, 63/65 would be saved. */
#pragma once

#include "analysis/measure/call_costs.h"
#include "base/map.h"

/* Fewer transfers to one peer are an ordinary exchange in several directions or stages. */
enum { LEAST_PACKED = 4 };

/* What an interpreter or a library may need to get from one call to the next. */
enum { LIBRARY_GAP_NS = 3000, IO_LIBRARY_GAP_NS = 100000 };

/* Small transfers that follow each other closely, and could travel together. */
struct packable {
    int64_t count, packets; /* as they are, and as they would be */
    int64_t certain;        /* of that count: in bursts that recur, or that nothing answers */
    int64_t saved_ns;
    int64_t between_ns; /* the program's own time between them */
};

/* A zeroed one is ready, and so is one that has ended. */
struct burst {
    struct packable *sum; /* that it belongs to, or NULL */
    int64_t key;
    int64_t count, bytes, ns, between_ns, end_ns;
    int64_t number, packets, earlier_count;
    bool is_one_way;         /* the rank only receives */
    struct map last_by_peer; /* the number of the last burst that had it */
};

/* Adds a call. First ends the burst if that has another sum or key, or was too long ago. */
void burst_add_call(struct burst *burst, struct packable *sum, int64_t key,
                    const struct call_cost *cost, bool only_receives);

/* Adds a transfer of that call. */
void burst_add_transfer(struct burst *burst, int64_t peer, int64_t bytes);

void burst_end(struct burst *burst);
void burst_free(struct burst *burst);
