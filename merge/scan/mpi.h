/* Reads the threads' streams, and makes the rows of their MPI calls. The threads are read together
 * in the order of time, since a request may pass from one to another. */
#pragma once

#include "merge/scan/handler.h"

/* Once stream 0 is read. Leaves /mpi whole and parked. */
void mpi_read_threads(struct scan *scan);
