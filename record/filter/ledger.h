/* What MPI calls have set going, followed so that each operation is accounted for exactly once:
 * by its rows, by the counts of its pause, or in the totals. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "log/records.h"

enum { NOT_SKIPPED = -1 };

struct operation {
    bool sends, receives, is_collective, is_persistent;
    bool is_active, is_cancelled;
    bool making_is_kept, start_is_kept; /* those calls are in the log, so their ends must be too */
    int64_t comm, peer, tag;
    struct log_source source;
    int64_t number; /* as in LOG_SKIPPED */
    int64_t bytes;
    int64_t pause;        /* that its start was counted in, or NOT_SKIPPED */
    int64_t summed_point; /* whose total gets the bytes that it receives, or 0 */
};

/* MPICH numbers both from one pool. */
enum handle_kind { HANDLE_REQUEST, HANDLE_MESSAGE };

/* An operation that the program has a handle for. */
struct request {
    struct request *next;
    enum handle_kind kind;
    uint32_t stream;
    int64_t handle;
    struct operation operation;
};

/* Counts its start in that pause. */
void ledger_skip(struct operation *operation, int64_t pause);

/* How many starts have been counted so far. */
int64_t ledger_skips(void);

/* Takes in the status of its receive. */
void ledger_learn(struct operation *operation, struct log_received status);

/* It moved nothing. */
void ledger_void(struct operation *operation);

/* Gives a new persistent collective or partitioned request the number that the merge will. */
void ledger_number(struct operation *operation);

/* Handles are not unique, so as in the merge each has a queue, and a call claims its requests:
 * the stream's own oldest, else the oldest, else NULL. Each must then be restored or retired. */
void ledger_add(enum handle_kind kind, int64_t handle, uint32_t stream,
                const struct operation *operation);
struct request *ledger_claim(enum handle_kind kind, int64_t handle, uint32_t stream);
void ledger_restore(struct request *request);
void ledger_retire(struct request *request);

/* It has lost track of a request: says so once, and gives up pairing in later windows. */
void ledger_give_up(void);
