/* The two stages that turn the surveyed logs into a job: choose.c and definitions.c. */
#pragma once

#include "merge/job.h"

/* Fills in the job's size and ranks, the same in every task: at most one log for each rank, all
 * from one program of one launch. The rest are named in notes. Returns -1 if there is nothing to
 * merge, after a message from task 0. */
int choose_logs(struct job *job);

/* For when no notes are printed. An unusable log may be a later run's. */
void choose_warn_of_unusable(const struct job *job);

/* For all tasks together. Builds the catalog, and the definitions of this task's ranks. */
void definitions_read(struct job *job);
