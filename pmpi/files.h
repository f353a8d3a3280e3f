/* MPI_File_open. A file is logged as a copy of its communicator that has the file's name. The copy
 * is made before the call, so that the opening too is logged as that file's, even if it fails or
 * never returns. */
#pragma once

#include "pmpi/call.h"

/* Returns the handle that the copy has until MPI gives it one. One of the next two must follow. */
int64_t files_announce(const struct call *call, MPI_Comm comm, const char *name);

void files_opened(struct call *call, MPI_Comm comm, int64_t handle, const char *name);
void files_not_opened(const struct call *call);
