/* The MPIPROF_* variables as the user has set them. */
#pragma once

#include "base/vec.h"
#include "launch/settings.h"

/* Names each one that mpiprof does not read, with the nearest that it does. Returns their count. */
int variables_name_misspelt(void);

/* A shell leaves the ~ of MPIPROF_OUTPUT="~/logs" alone, and nobody wants a folder of that name. */
void variables_expand_home(void);

/* Options' values as text, on their way from the site's file or the command line into the MPIPROF_*
 * variables, where launch/settings.h checks and reads them. A zeroed one is empty. */

struct value {
    const struct setting *setting;
    char *text;
};

struct values {
    VEC(struct value) given;
};

/* By name, in any case and with '_' for '-'; NULL if there is none. */
const struct setting *values_find_setting(const char *name);
const struct setting *values_nearest_setting(const char *name);

/* Replaces an earlier value, or adds a line to it if the option may repeat. For a bad one, returns
 * -1 after a message that begins with `place` and the option's name. */
int values_set(struct values *values, const struct setting *setting, const char *place,
               const char *text);

/* Sets the MPIPROF_* variable of a value, or of each; or if it is not wanted, unsets it. */
void values_export_one(const struct value *value, bool is_wanted);
void values_export(const struct values *values, bool is_wanted);

void values_free(struct values *values);
