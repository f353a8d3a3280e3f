/* What a timeline from an earlier merge knows, beside the logs that this merge has chosen. It goes
 * by content alone, so copying or touching files changes nothing. For task 0. */
#pragma once

#include "merge/job.h"
#include "timeline/reader.h"

struct earlier {
    bool is_same_run; /* else the rest means nothing */
    bool lacks_some;  /* the logs hold more */
    bool is_unsure;   /* whether they do shows only once they are merged */
    char *surplus;    /* what it alone holds, in words; or NULL. The caller frees it. */
};

/* More can be told once the job is `merged`, and has its rows and call sites. */
struct earlier earlier_compare(struct timeline *timeline, const struct job *job, bool is_merged);

/* The launch's id, or "". */
const char *earlier_launch(struct timeline *timeline);
