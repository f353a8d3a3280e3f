/* What a merge is asked to do, and how it ends. command/merge.c takes it through its stages. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/team.h"

struct merge_options {
    char *const *folders; /* one or more, and then NULL */
    const char *output;
    const char *launch; /* or NULL for the newest */
    int64_t program;    /* from 1, or 0 for the largest */
    const char *scratch;
    int64_t memory_bytes;
    int threads; /* or 0 to choose */
    bool quiet, verbose;
    bool is_for_reader; /* a report, diff or export: leave a timeline that is up to date */
};

/* All but the last are exit statuses. */
enum merge_result {
    MERGE_DONE = EXIT_OK,
    MERGE_FAILED = EXIT_FAILED,
    MERGE_NOT_STORED = 4, /* only for a reader: the timeline would have to go elsewhere */
    MERGE_WANTED,         /* between stages: go on */
};

/* For all tasks together. A failure is that of task 0 at least, which has said why. */
enum merge_result merge_folders(struct merge_options options, struct team team);
