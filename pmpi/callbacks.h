/* A call that begins inside another is MPI's own, or a tool's, unless MPI has called back into the
 * program: an attribute's function, an error handler, an operation or a generalized request. */
#pragma once

#include "pmpi/shim.h"

/* Whether the program made the call that returns there, inside the one that returns to `outer`.
 * Keeps errno. */
bool callbacks_made(enum function_id function, const void *return_address, const void *outer);
