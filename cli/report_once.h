/* Every rank runs the same command, but a fault should be reported once, not 64 times. */
#pragma once

#include <stdbool.h>

#include "launch/launch.h"

/* For a fault that every rank must meet, on the command line: whether this one reports it. */
bool report_once_for_job(const struct launch *launch);

/* For a fault that may concern one node or rank: whether this is the first process of the launch on
 * its node to report `subject`. */
bool report_once_for_node(const struct launch *launch, const char *subject);

/* Before exiting without a word: gives the one who reports time to, since a launcher may end all
 * ranks as soon as one has failed. */
void report_once_defer(void);
