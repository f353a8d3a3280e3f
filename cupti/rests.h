/* When threads were idle between their CUDA queries. A thread finds that out for itself, in its
 * queries' callbacks. The queries' records come later and on another thread, which asks here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* After each of the calling thread's queries. */
void rests_note_poll(int64_t tid, int64_t start_ticks, int64_t end_ticks, bool has_failed);

/* Whether the thread spun or slept through this gap between two queries. One thread at a time may
 * ask. If the thread's verdict is not known, only the gap's length decides. */
bool rests_cover(int64_t tid, int64_t from_ticks, int64_t to_ticks);
