/* Numbers the collectives, so that all members' calls of one get the same number. */
#pragma once

#include "merge/job.h"

/* For all tasks together: sets `first` in the series of the task's own ranks. */
void series_number(struct job *job);
