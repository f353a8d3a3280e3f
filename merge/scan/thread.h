/* Reads one thread's stream as a sequence of whole MPI calls, with times that never fall. Ranges
 * and GPU records are handed on as they are met. */
#pragma once

#include "merge/scan/ranges.h"
#include "merge/scan/scan.h"

enum outcome {
    OUTCOME_RETURNED,
    OUTCOME_REQUEST, /* returned with a handle */
    OUTCOME_FAILED,
    OUTCOME_POLLS, /* it is a run of unsuccessful polls */
    OUTCOME_LOST,  /* its end was not recorded */
    OUTCOME_STUCK, /* it never returned */
};

struct call {
    const struct point *point;
    const struct group *group; /* NULL if it has none, or an unknown one */
    int64_t peer, tag;         /* as logged */
    int64_t start_ns, end_ns;
    int64_t calls, between_ns;
    enum outcome outcome;
    int64_t bytes, handle;
    bool has_status, has_device_buffer;
    struct log_source source;
    struct log_received status;
    VEC(int64_t) handles; /* of its requests, or of its message */
    VEC(struct log_done) dones;
};

struct thread {
    struct scan *scan;
    struct log_cursor cursor;
    struct log_record record;
    enum log_step step;
    bool reads_again; /* the record and step are yet to be used */
    int64_t tid, number;
    int64_t other_ticks; /* of the last record that was not MPI's */
    size_t blocks_reported;
    VEC(struct log_polls) polls; /* still to be told, the last one first */
    struct range_stacks ranges;

    /* What happens next: a gap if there is one, else the call's start or, once inside, its end. */
    bool has_gap, has_call, is_inside;
    int64_t gap_ns;
    struct call call;

    /* For calls.c, while inside. */
    int64_t row;
    struct operation operation;
    VEC(int32_t) claims; /* a slot or -1 for each handle */
};

void thread_open(struct thread *thread, struct scan *scan, const struct log_stream *stream);
void thread_close(struct thread *thread);

/* Reads up to the next call. If there is none, `call` still holds the last. */
void thread_advance(struct thread *thread);

/* The time of the last event that has been read. */
int64_t thread_last_ns(const struct thread *thread);

static inline int64_t thread_number(struct thread *thread)
{
    return thread->number != NONE
               ? thread->number
               : (thread->number = scan_thread_number(thread->scan, thread->tid));
}
