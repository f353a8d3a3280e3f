/* Parts of paths. Inline, since the user's program may define a basename() of its own. */
#pragma once

#include <string.h>

static inline const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
