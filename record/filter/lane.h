/* One thread's stream on its way through the sieve: the records that are still to be sifted, what
 * the thread is in the middle of, and the records that were kept. */
#pragma once

#include "record/filter/ledger.h"
#include "record/filter/list.h"
#include "record/queue.h"

enum call_state {
    CALL_NONE,
    CALL_UNSEEN, /* the sieve started late, so the thread may be in a call that the log has */
    CALL_HELD,   /* its records are held back until its fate is known */
    CALL_KEPT,
};

/* For calls.c. */
struct call {
    enum call_state state;
    bool has_been_used, has_summed;
    int64_t point, role, flags;
    int64_t start_ticks, skips_at_start;
    bool began_in_window, must_be_kept, has_status;
    struct log_received status;
    struct operation operation;
    struct list claims;                           /* struct request *, or NULL */
    struct list held;                             /* struct held_record */
    struct log_polls summed_runs[POLLS_MAX_RUNS]; /* of polls that go on; point 0 is free */
};

/* For ranges.c. */
struct pushed_ranges {
    struct list open;
    size_t kept;      /* the outermost so many are in the log */
    int64_t too_deep; /* pushes on top of them all */
    int64_t started;  /* ranges of this thread that any may end */
};

struct parcel;

struct lane {
    struct lane *next;
    uint32_t stream;

    struct parcel *first, *last;
    const uint8_t *at;
    struct log_coder in;
    bool knows_coder, has_lost_piece, has_ended;
    bool has_record, is_after_gap, is_provisional; /* about `record` */
    struct log_record record;

    struct call call;
    struct pushed_ranges ranges;

    uint32_t sequence, flags; /* of the next block */
    struct log_coder out;
    size_t used;
    uint8_t kept[CHUNK_BYTES + LOG_PADDING];
};

extern struct lane *lanes;

/* Copies the piece to its stream's lane. */
void lane_take(const struct piece *piece);

/* Decodes the next record, and returns `has_record`. */
bool lane_read(struct lane *lane);

void lane_keep(struct lane *lane, enum log_kind kind, int64_t ticks, const void *fields);

/* Keeps the record that was read. */
void lane_keep_record(struct lane *lane);

void lane_keep_gap(struct lane *lane);

/* The log has records that did not come through the lanes. */
void lanes_start_late(void);

/* Asks to keep a record that ends something begun before the sieve started. A
 * program can make any number that only seem to, so there is a limit. */
bool lanes_may_keep_ending(void);

/* The size that the log will have after lanes_write. */
int64_t lanes_log_size(void);

/* Writes what was kept, after the counts and definitions that it needs. */
void lanes_write(void);

/* Frees the lanes of threads that have ended. */
void lanes_sweep(void);
