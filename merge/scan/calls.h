/* Reads one thread's stream as a sequence of whole MPI calls, with times that never fall. */
#pragma once

#include "merge/scan/handler.h"
#include "operations/tracker.h"

struct scanned_call {
    struct logged_call logged;
    const struct point *point;
    const struct group *group; /* NULL if it has none, or an unknown one */
    int64_t start_ns, end_ns;
    int64_t calls, between_ns, idle_ns;
    bool is_polls;        /* it is a run of unsuccessful polls */
    bool is_stuck;        /* it never returned */
    VEC(int64_t) handles; /* of its requests, or of its message */
    VEC(struct log_done) dones;
    VEC(struct log_epoch) epochs;
};

struct call_reader {
    struct scan_stream stream;
    enum log_step step;
    bool reads_again; /* the stream's record and the step are yet to be used */
    size_t blocks_reported;
    VEC(struct log_polls) polls; /* still to be told, the last one first */

    /* What was read: a gap if there is one, and then a call. */
    bool has_gap, has_call;
    int64_t gap_ns;
    struct scanned_call call;
};

void calls_open(struct call_reader *reader, struct scan *scan, size_t stream_index);
void calls_close(struct call_reader *reader);

/* Reads up to the end of the next call. If there is none, `call` still holds the last. */
void calls_advance(struct call_reader *reader);

/* The time of the last event that has been read. */
int64_t calls_last_ns(const struct call_reader *reader);
