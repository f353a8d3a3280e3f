/* The one line at the end of a run, from the lowest recording rank: what was seen, and what next.
 * Nothing here allocates: a signal handler may have called exit() in the middle of a malloc. */
#pragma once

#include <stdbool.h>

#include "launch/launch.h"
#include "launch/settings.h"

/* `seen` holds enum recorder_seen bits. */
void exit_summary_after_recording(unsigned seen, bool log_exists);
void exit_summary_without_recording(void);

/* Keeps the other processes of that launch from saying it. Returns whether this was the first. */
bool exit_summary_claim(const char *folder, const char *id);

/* At the start: the command cannot check rank lists if it runs before the launcher, or without. */
void exit_summary_if_ranks_are_absent(const struct settings *settings, const struct launch *launch);
