/* Filters the ranges that have a record at each end. One that meets a window is kept whole, with
 * its true times, or summed. They also open and close the window of --capture-range=nvtx. */
#pragma once

#include "record/filter/thread.h"

/* Takes the thread's record: a push, a pop, a start or an end. */
void ranges_take(struct filtered_thread *thread);

/* Keeps the open ranges of all threads that have reached into a window by this time. */
void ranges_catch_up(int64_t ticks);

/* Ends the thread's pushed ranges, whose pops will not be seen. */
void ranges_abandon(struct filtered_thread *thread, int64_t ticks);

/* Ends all. */
void ranges_finish(int64_t ticks);
