/* Names the last kernel of a process whose GPU does not finish, at no cost to a launch.
 *
 * CUPTI begins a kernel's record at its launch, but keeps the buffer until the kernel is over. A
 * forced flush would cost the times of all work in flight, which in a slow job is nothing amiss. So
 * this looks into the buffers that are out, which CUPTI's manual does not provide for: their layout
 * is a guess, and they may be written or freed meanwhile. The worst outcome must be a wrong name or
 * none. Hence nothing here writes to them, calls CUPTI, or touches them but through a copy that
 * Linux makes, and a process that keeps moving is never looked into. */
#pragma once

#include <stdbool.h>

/* Logs a LOG_LAST_LAUNCH if the answer has changed. It looks only if the process is held up. For
 * one thread, a few times a second. */
void last_launch_update(bool is_held_up);
