/* The one reading of a rank's log. Each record goes to the handlers of its class (handler.h). Out
 * come the rank's rows, its receives, and letters with its sends. */
#pragma once

#include "merge/job.h"

/* For any thread, each with a different rank of this task. */
void scan_rank(struct job *job, struct rank *rank);
