/* The syntax of one line of the site's file, which people write as they would for a shell:
 *
 *     max-size = 4G      # or "max-size: 4G", "--max-size 4G", "export MPIPROF_MAX_SIZE=4G"
 *     output = "$SCRATCH/my logs"
 *     summary
 */
#pragma once

#include <stdbool.h>

/* Both are the caller's to free. */
struct config_line {
    char *name;  /* NULL for a blank line, a comment or a [section] */
    char *value; /* with its quotes, but without a comment; NULL if the name stands alone */
};

struct config_line config_line_split(const char *text);

/* Takes off the quotes around a value, and if `expands`, replaces ~, $NAME, ${NAME} and
 * ${NAME:-default} outside single quotes. Quotes within stay if `is_list`, for sbatch's options.
 * The caller frees the result. It is NULL, after a message that begins with `place`, if a variable
 * is not set. */
char *config_line_value(const char *value, bool expands, bool is_list, const char *place);

/* With the home folder for a leading "~" or "~user", if there is one. The caller frees it. */
char *config_line_expand_home(const char *path);
