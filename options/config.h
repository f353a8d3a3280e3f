/* The site's defaults: etc/mpiprof.conf under the install prefix, with lines of "option = value".
 * One file serves every job on the site, so a fault in it costs that line and never the job. */
#pragma once

#include <stdbool.h>

/* Reads the settings from the variables. Returns 0, or -1 after saying why they are of no use. */
typedef int config_check(void *context);

/* The check of a tool: that the settings agree. Its context is the `struct settings` to fill in. */
config_check config_check_settings;

/* Puts the file's values into those MPIPROF_* variables that are not set, but for any that would
 * make `check` fail. If it `speaks`, it names each line that it ignores and each variable that is
 * misspelt. Returns how many of those there are, and leaves messages unmuted. */
int config_apply(config_check *check, void *context, bool speaks);

/* The same with a tool's check, aloud. Returns -1 after a message if the user's own are wrong. */
int config_load(void);
