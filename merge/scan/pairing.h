/* Gives the tracker's operations their places among a rank's sends, receives and collectives. The
 * nth send of a channel is its nth receive, and the nth collective of a series is the same in all
 * members, so order is all that the later stages need. */
#pragma once

#include "merge/scan/gaps.h"
#include "operations/tracker.h"

/* Where and with what a row of /mpi communicates. */
struct envelope {
    int64_t comm, peer, tag;
};

/* A row of /mpi that starts or completes an operation. */
struct acting_call {
    int64_t row, thread, start_ns, end_ns;
};

struct paired_operation {
    struct operation tracked;
    const struct group *group;         /* NULL if unknown */
    struct envelope envelope;          /* the send's, if it also receives */
    bool is_alone;                     /* the call that started it started no other */
    bool is_unnumbered;                /* the making of others like it may have been lost */
    int64_t made, posted, posted_ns;   /* rows of /mpi */
    int64_t send, receive, completion; /* its places on those tapes, while it is active */
    int64_t series, turn;
};

struct pairing {
    struct scan *scan;
    struct tracker *tracker;
    struct tape sends;
    struct map series_places;
    size_t next_skipped;
    bool is_past_detail; /* calls are only summed, so those with rows cannot be paired */
    int64_t first_lost_tag, end_of_lost_tags; /* an unknown number of these was skipped */

    struct gaps gaps;
    size_t next_lost;
    bool lacks_counts;          /* stream 0 is damaged */
    int64_t uncounted_until_ns; /* the end of the gaps that may have lost any number of anything */
    bool has_finalized;         /* and has started nothing since */
};

/* Once stream 0 is read. */
void pairing_begin(struct pairing *pairing, struct scan *scan, struct tracker *tracker);

/* After the last call, while the tracker lasts. */
void pairing_reach_end(struct pairing *pairing);

/* Posts the sends to their receivers, and frees the rest. */
void pairing_end(struct pairing *pairing);

/* Translates a logged peer and tag. `group` may be NULL. */
struct envelope pairing_envelope(const struct pairing *pairing, const struct group *group,
                                 int64_t peer, int64_t tag);

/* Before a call that begins at this time: lets what was skipped or lost take its turns. */
void pairing_reach(struct pairing *pairing, int64_t start_ns);

/* The stream lacks records here. `last` is the operation of its last call. */
void pairing_pass_gap(struct pairing *pairing, const struct scan_stream *stream,
                      struct time_span gap, struct paired_operation *last);

/* A call that begins at this time names a request that the tracker does not know. */
void pairing_miss_request(struct pairing *pairing, enum log_role role, int64_t start_ns);

/* The steps of an operation, as in struct tracker_hooks. */
void pairing_make(struct pairing *pairing, struct paired_operation *operation,
                  const struct group *group, int64_t row);
void pairing_start(struct pairing *pairing, struct paired_operation *operation,
                   const struct acting_call *by);
void pairing_receive(struct pairing *pairing, struct paired_operation *operation, int64_t bytes);
void pairing_complete(struct pairing *pairing, const struct paired_operation *operation,
                      const struct acting_call *by);
void pairing_withdraw(struct pairing *pairing, const struct paired_operation *operation,
                      bool send_is_doubtful);

/* The call that made and started it returns: notes the receives that were posted meanwhile. */
void pairing_count_rivals(struct pairing *pairing, const struct paired_operation *operation);
