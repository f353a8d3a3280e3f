/* Where the launcher was started, and whether its ranks may have different working directories. */
#pragma once

#include <stdbool.h>

#include "launch/launch.h"

enum spread {
    SPREAD_NONE,     /* as far as the launcher tells, they all share this rank's */
    SPREAD_POSSIBLE, /* this rank has been moved, or other command lines' ranks may have been */
    SPREAD_CERTAIN,  /* the launcher's own command line names different ones */
};

struct origin {
    char *directory; /* absolute; NULL if the launcher does not tell. The caller frees it. */
    bool is_here;    /* for certain, the shell that started the job is in this rank's directory */
    enum spread spread;
};

struct origin origin_find(const struct launch *launch);
