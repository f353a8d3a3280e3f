/* Decides which logs make the timeline: at most one for each rank, all from one program of one
 * launch. The rest are named in notes. */
#pragma once

#include "merge/job.h"

/* Fills in the job's size and ranks from its sources, the same in every task. Returns -1 if there
 * is nothing to merge, after a message from task 0. */
int choose_logs(struct job *job);

/* For when no notes are printed. An unusable log may be a later run's. */
void choose_warn_of_unusable(const struct job *job);
