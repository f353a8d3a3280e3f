/* What ties a call to other events: the messages, collectives and GPU work that it starts or
 * completes. The timeline points from those to the calls, but a writer needs them call by call, so
 * they are sorted through a scratch file. Memory holds a few kB for each 65536 calls. */
#pragma once

#include <stdio.h>

#include "analysis/export/part.h"
#include "base/vec.h"

enum tie_kind {
    TIE_SEND, /* blocking */
    TIE_SEND_START,
    TIE_RECV_POST,
    TIE_COLLECTIVE_START,
    TIE_LAUNCH,
    TIE_SEND_DONE, /* from here on: at the call's end */
    TIE_RECV,      /* blocking */
    TIE_RECV_DONE,
    TIE_COLLECTIVE_DONE,
};

struct tie {
    int64_t row; /* of the call */
    int64_t id;  /* a row of /messages or /completions; or GPU work (model/work.h) */
    int64_t bytes;
    int32_t kind, comm, peer;
    union {
        int32_t tag;  /* a message's */
        int32_t name; /* a collective's: a string */
    };
};

struct tie_list {
    const struct tie *items;
    size_t count;
};

struct ties {
    FILE *scratch;
    int error;                  /* an errno */
    struct tie_bucket *buckets; /* by row */
    int64_t bucket_count, loaded;
    VEC(struct tie) sorted; /* the loaded bucket's */
    size_t next;
};

/* Each gathers the ties whose two ends are both exported, keeping its scratch file, which has no
 * name, in the folder of the path `beside`, or if that is NULL in the temporary one. */
void ties_of_mpi(struct ties *ties, const struct export_part *part, const char *beside);
void ties_of_cuda(struct ties *ties, const struct export_part *part, const char *beside);

/* A call's ties, valid until the next question. Rows must be asked for in rising order. */
struct tie_list ties_at(struct ties *ties, int64_t row);

/* The id of the TIE_LAUNCH that leads to this GPU work, or -1 if there is none. */
int64_t ties_launch_id(const struct export_part *part, int64_t rank, enum event_kind kind,
                       int64_t row);

/* Frees them. Returns 0, or an errno if the scratch file failed at any time. */
int ties_close(struct ties *ties);
