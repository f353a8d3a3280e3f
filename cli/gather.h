/* Brings the logs of ranks with different working directories into one folder. Ranks that share a
 * directory have their folder there, wherever the launcher was started. */
#pragma once

#include <stdbool.h>

#include "launch/launch.h"

/* Where the launcher was started, and whether its ranks may have different working directories. */

enum rank_directories {
    SPREAD_NONE,     /* as far as the launcher tells, they all share this rank's */
    SPREAD_POSSIBLE, /* this rank has been moved, or other command lines' ranks may have been */
    SPREAD_CERTAIN,  /* the launcher's own command line names different ones */
};

struct origin {
    char *directory; /* absolute; NULL if the launcher does not tell. The caller frees it. */
    bool is_here;    /* for certain, the shell that started the job is in this rank's directory */
    enum rank_directories spread;
};

struct origin origin_find(const struct launch *launch);

/* The path that this rank should use for the folder `name`, which the caller frees. The launch
 * has its id. It may set LAUNCH_CLAIM_VARIABLE. */
char *gather_folder(const struct launch *launch, const struct origin *origin, const char *name);
