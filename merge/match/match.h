/* Pairs the sends to a rank with its receives: the k-th with the k-th, in the order of posting, for
 * each communicator, source and tag. What is in doubt is left with one end rather than guessed. */
#pragma once

#include "merge/job.h"

/* For any thread: turns the rank's inbox and receives into its rows of /messages, and tells the
 * clock solver of them. */
void match_rank(struct job *job, struct rank *rank);
