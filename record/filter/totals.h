/* Sums of the events that are in a window and yet not logged one by one: all of them with
 * --summary, else those past --max-size. They are logged as LOG_TOTALs, and then begun anew. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "log/records.h"

/* From this time on events are summed, not kept. There is no way back. */
void totals_start(int64_t ticks);

/* That time; INT64_MAX while events are kept. */
int64_t totals_start_ticks(void);

static inline bool totals_are_on(void)
{
    return totals_start_ticks() != INT64_MAX;
}

struct total_key {
    enum log_total_kind kind;
    int64_t name, detail;
};

/* One event, if it meets a window, with the part of its time that lies in one. */
void totals_add_event(struct total_key key, int64_t from_ticks, int64_t to_ticks, int64_t bytes);

void totals_add(struct total_key key, int64_t count, int64_t ticks, int64_t bytes);

/* Counts an event that could be neither kept nor summed. */
void totals_lose_event(void);

/* Logs the sums if that is due, or `at_once`. Every record up to this time has been sifted. */
void totals_log(int64_t ticks, bool at_once);
