/* What the tasks must settle together between reading and writing. Each function is for all. */
#pragma once

#include "merge/job.h"

/* Shares the ranks' summaries and notes, and from them numbers all rows and collectives. */
void agree_on_rows(struct job *job);

/* Solves the clocks from all workers' evidence, and fixes the origin of time. */
void agree_on_time(struct job *job);

/* Before the messages are matched, if any rank lost an unknown number of them: shares whose logs
 * reach the end, and aligns the clocks by the pings and collectives alone. */
void agree_on_gaps(struct job *job);
