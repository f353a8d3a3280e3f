/* One thread's stream on its way through the filter: the records that are still to be filtered,
 * what the thread is in the middle of, and the records that were kept. */
#pragma once

#include "base/list.h"
#include "log/format.h"
#include "record/queue.h"

/* For ranges.c. */
struct pushed_ranges {
    struct list open;
    size_t kept;      /* the outermost so many are in the log */
    int64_t too_deep; /* pushes on top of them all */
    int64_t started;  /* ranges of this thread that any may end */
};

struct filtered_thread {
    struct filtered_thread *next;
    uint32_t stream;

    struct queued_piece *first, *last;
    const uint8_t *at;
    struct log_coder in;
    bool began_unfiltered; /* the log has records of it that did not come through here */
    bool knows_coder, has_lost_piece, has_ended;
    bool has_record, is_after_gap, is_provisional; /* about `record` */
    struct log_record record;

    struct filtered_call *call; /* for calls.c; NULL until its first MPI record */
    struct pushed_ranges ranges;

    uint32_t sequence, flags; /* of the next block */
    struct log_coder out;
    size_t used;
    uint8_t kept[CHUNK_BYTES + LOG_PADDING];
};

extern struct filtered_thread *filtered_threads;

/* Copies the piece to the end of its thread's queue. */
void thread_take(const struct queue_piece *piece);

/* Decodes the next record, and returns `has_record`. */
bool thread_read(struct filtered_thread *thread);

void thread_keep(struct filtered_thread *thread, enum log_kind kind, int64_t ticks,
                 const void *fields);

/* Keeps the record that was read. */
void thread_keep_record(struct filtered_thread *thread);

void thread_keep_gap(struct filtered_thread *thread);

/* The log has records that did not come through the filter. */
void threads_start_late(void);

/* Asks to keep a record that ends something begun before the filter started. A
 * program can make any number that only seem to, so there is a limit. */
bool threads_may_keep_ending(void);

/* The size that the log will have after threads_write. */
int64_t threads_log_size(void);

/* Writes what was kept, after the counts and definitions that it needs. */
void threads_write(void);

/* Frees the threads that have ended, each after showing it to `forget`. */
void threads_sweep(void (*forget)(struct filtered_thread *thread));
