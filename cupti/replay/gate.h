/* Keeps a process's other threads from giving the GPU work during a pass. Their kernels would be
 * measured in place of the chosen one, their copies undone by a replay, and their stream captures
 * broken by our waiting. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Around an ordinary call. If a pass is stuck it may be waiting for this very call, so after some
 * seconds gate_enter returns false, and the call goes ahead without it. */
bool gate_enter(void);
void gate_leave(void);

/* Around a pass. False if calls were still inside after that long, or a stream is being captured.
 */
bool gate_close(int64_t patience_ns);
void gate_open(void);

/* Until the gate opens, no call may go ahead however long it waits. */
void gate_bar(void);
