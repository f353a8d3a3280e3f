/* A log that holds only part of its run: its windows, and what was skipped between them. */
#pragma once

#include "base/vec.h"
#include "log/records.h"

struct scan;

struct window {
    int64_t start_ns, end_ns;
};

/* A zeroed one stands for a whole log. */
struct windows {
    bool is_limited, is_summed;
    VEC(struct window) all;
    int64_t last_edge_ns;
    struct window summed;
    VEC(struct window) losses; /* in which it recorded, but the log lacks events */

    VEC(struct log_skipped) skipped;
    size_t next_skipped;
    bool is_past_detail; /* calls are only summed, so those with rows cannot be paired */
    int64_t first_lost_tag, end_of_lost_tags;
};

/* Takes a LOG_WINDOW, a LOG_SKIPPED or a LOG_SUMMED. */
void windows_take(struct scan *scan, const struct log_record *record);

/* Once stream 0 is read. */
void windows_prepare(struct scan *scan);

/* Before a call that begins at this time: lets what was skipped take its turns. */
void windows_reach(struct scan *scan, int64_t start_ns);

/* Whether an unknown number of messages with this tag was skipped. */
static inline bool windows_lost_tag(const struct windows *windows, int64_t tag)
{
    return tag < windows->end_of_lost_tags && tag >= windows->first_lost_tag;
}

/* Events of this time are missing, so that it must not pass for time without any. */
void windows_lose(struct windows *windows, int64_t start_ns, int64_t end_ns);

/* Whether calls were still being kept when the log ended. */
bool windows_end_in_detail(const struct windows *windows);

/* Once the rank's span of time is known: makes its rows of /windows, and frees the rest. */
void windows_finish(struct scan *scan);
