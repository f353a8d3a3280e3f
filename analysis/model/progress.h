/* Many MPIs move data only while both ranks are in some MPI call. A call that is held up until its
 * partner makes one waits for that rank, though no operation of the partner's was missing. */
#pragma once

#include "analysis/model/linker.h"

/* What any transfer may take by itself, beside the time for its bytes. */
enum { PROGRESS_LATENCY_NS = 50000 };

static inline bool progress_may_matter(const struct run *run, int64_t row)
{
    return run_get(run, COL_MPI_DURATION, row) > PROGRESS_LATENCY_NS;
}

/* Notes that the call exchanged data with that rank: its messages, and so many bytes more. The
 * partner's part began in the call `begun` and was over after the call `ended`; either may be -1.
 * Any thread may call it. */
void progress_suspect(struct linker *linker, int64_t row, int64_t partner, int64_t bytes,
                      int64_t begun, int64_t ended);

/* Once all other links are in place: links the suspects that they do not explain. */
void progress_link(struct link_batch *batch);
