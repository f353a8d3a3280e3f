/* Sifts MPI calls. One is kept if it begins in a window, or blocks into one. Outside, these are
 * kept too: the start and end of MPI, the making of a persistent request, and a call that ends
 * what a kept call began. The others are counted for the pairing, or summed. */
#pragma once

#include "record/filter/lane.h"

/* Takes the lane's record, which is one of MPI's. */
void calls_take(struct lane *lane);

/* Keeps the call that the thread is still in at this time, if it has become worth keeping. */
void calls_catch_up(struct lane *lane, int64_t ticks);

/* Records are missing here. */
void calls_take_gap(struct lane *lane);
