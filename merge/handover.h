/* libexec/mpiprof/merge has no MPI, so it starts anywhere. As one of a launcher's several tasks it
 * hands over to merge-openmpi or merge-mpich. */
#pragma once

#include "launch/launch.h"

/* Returns only if the tasks cannot share the work, after task 0 has said why. */
void handover_to_mpi(const struct launch *launch, const char *folder, char **arguments);
