/* Shows how far a long merge has come: as a bar on a terminal, else as a plain line now and then.
 * A short merge shows nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Only a task that calls this shows anything. `verbose` adds the time that each stage took. */
void progress_show(bool verbose);

/* Ends the stage before, if any. `total` is in any unit, and 0 if it is unknown. */
void progress_begin(const char *stage, int64_t total);

/* For any thread. */
void progress_add(int64_t done);

/* Takes the bar away, so that a message can be printed. */
void progress_end(void);
