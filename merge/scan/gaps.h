/* What a rank's sends and receives lack where its log has gaps, and how its tapes come to say so.
 *
 * Operations that the rank counted as it lost them become rows for skipped ones, as between
 * windows. Where the number is not known, the channel gets one such row with NONE for it: its
 * earlier rows can be counted from the start of the run, and its later ones from the end
 * (merge/match/skips.h).
 *
 * Say that a channel has sends at the times 1, 2, 5 and 9, and that unknown numbers are lost from 2
 * to 4 and from 6 to 8. It becomes: 1, 2, NONE skipped, 9. The send at 5 is left unpaired. */
#pragma once

#include "merge/scan/handler.h"

/* As a set of channels, NONE in any of the first three stands for all. */
struct gap_channel {
    int64_t comm, peer, tag, queue;
    bool receives;
};

/* Operations that were started after `start_ns`, and before `end_ns`. */
struct gap_loss {
    struct gap_channel channel;
    struct time_span span;
    int64_t count;
    bool may_be_cancelled; /* they were receives that outlasted the gap */
};

/* A zeroed one has none. */
struct gaps {
    VEC(struct gap_loss) counted;    /* by their starts */
    VEC(struct time_span) uncounted; /* for each set of channels, one that covers all its losses */
    struct map uncounted_places;
    int64_t last_end_ns;   /* of any gap. Requests that are older may have been forgotten. */
    bool may_lack_cancels; /* so a receive that was not seen to complete may have taken nothing */
};

/* A count of NONE, or a set of channels, is an unknown number. */
void gaps_add(struct gaps *gaps, struct gap_loss loss);

/* Rewrites the tapes, and frees the rest. Returns whether any number was unknown. */
bool gaps_finish(struct gaps *gaps, struct scan *scan, struct tape *sends);
