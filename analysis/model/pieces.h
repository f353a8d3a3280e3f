/* Cuts a stretch of a sequence into pieces, each of which is one iteration of a loop.
 *
 * The first cuts lie before every event with one token, the marker. That finds the innermost loop
 * that holds it. A token that only some pieces have may then show that several of them make up one
 * iteration of an outer loop, and they are joined. With h for a halo exchange, d for a dot product,
 * s for a step's own work and o for output:
 *
 *     h|hd|h|hd|h|hd          d comes every second piece: joined      hhd|hhd|hhd
 *     hd|hds|hd|hd|hd|hds     s comes at uneven distances, as a       hdhds|hdhdhdhds
 *                             solver converges: joined
 *     hd|...|hdo|hd|...|hdo   o comes every 50th piece exactly: those are steps that differ */
#pragma once

#include "analysis/model/sequence.h"
#include "base/map.h"

enum { LEAST_ITERATIONS = 3 };

struct piece {
    int32_t first; /* event */
    int32_t set;   /* of its tokens */
};

/* How a token is spread over the pieces. */
struct presence {
    int64_t pieces, runs; /* that have it; and how many stretches of such pieces there are */
    int64_t first, last;  /* piece */
    bool is_core;         /* nearly every piece has it */
};

struct pieces {
    const struct sequence *sequence;
    VEC(struct piece) list;
    int64_t end;               /* of the last one's events */
    struct presence *presence; /* by token */

    VEC(uint16_t) members;
    VEC(struct rows) sets; /* of members */
    struct map set_numbers;
};

struct pieces pieces_cut(const struct sequence *sequence, struct rows events, int64_t marker);
void pieces_free(struct pieces *pieces);

static inline struct rows pieces_events(const struct pieces *pieces, size_t index)
{
    return (struct rows){pieces->list.items[index].first, index + 1 < pieces->list.count
                                                              ? pieces->list.items[index + 1].first
                                                              : pieces->end};
}

#define PIECE_TOKENS(pieces, index, token)                                                        \
    for (const uint16_t *token = (pieces)->members.items +                                        \
                                 (pieces)->sets.items[(pieces)->list.items[index].set].first,     \
                        *token##_end = (pieces)->members.items +                                  \
                                       (pieces)->sets.items[(pieces)->list.items[index].set].end; \
         token < token##_end; token++)
