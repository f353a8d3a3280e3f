/* Parts of paths. Inline, since the user's program may define a basename() of its own. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* `suffix` begins with its dot, and has no other. */
static inline bool path_has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, suffix) == 0;
}
