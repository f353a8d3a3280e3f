/* Whom a rank receives from in a neighbourhood collective. */
#pragma once

#include "pmpi/comms.h"

void topology_log_sources(struct comm *comm, MPI_Comm handle);

/* Before each such call, so that a duplicate needs no care and a hung first call has them too. A
 * communicator that we know is safe to ask about. */
ALWAYS_INLINE void topology_log(struct comm *comm, MPI_Comm handle)
{
    if (comm->shape.id && !comm->has_sources)
        topology_log_sources(comm, handle);
}
