/* Counts of the sends, receives and collectives that were begun in a pause, by channel. The merge
 * pairs by counting, so it needs these to take up the count again in the next window. */
#pragma once

#include "log/records.h"

/* Adds `count`, which is negative to take back or to correct. */
void skipped_add(struct log_skipped skipped);

/* From this pause on, messages with this tag (or TAG_ANY) cannot be paired. */
void skipped_lose_tag(int64_t pause, int64_t tag);

/* From this pause on, nothing can. */
void skipped_lose_all(int64_t pause);

/* Logs the counts that a window has come to need. They must reach the log before its calls. */
void skipped_log(void);
