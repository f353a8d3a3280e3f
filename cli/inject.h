/* The variables that bring our libraries into the program, and tell them about the launch. */
#pragma once

#include "cli/options.h"
#include "launch/launch.h"

/* `folder` is the output as the user named it. Returns 0, or -1 after a message if the program must
 * run without mpiprof. */
int inject_prepare(const struct settings *settings, const struct launch *launch,
                   const struct options *options, const char *folder);

/* Keeps a line that the launcher has printed, for the rank's log: its stderr may lead nowhere. */
void inject_note(const char *line);
