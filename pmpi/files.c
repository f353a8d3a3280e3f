#include "pmpi/files.h"

#include <errno.h>

int64_t files_announce(const struct call *call, MPI_Comm comm, const char *name)
{
    int64_t stand_in = (int64_t)(intptr_t)call; /* no handle of MPI's lies on our stack */
    int saved_errno = errno;
    comms_add_copy(comms_find(HANDLE(comm)), stand_in, name ? name : "");
    errno = saved_errno;
    return stand_in;
}

void files_opened(struct call *call, MPI_Comm comm, int64_t handle, const char *name)
{
    int saved_errno = errno;
    if (call->on.id)
        comms_move(call->comm, handle);
    else if (comms_find(HANDLE(comm)) == &comms_unknown) /* it was made where we could not see */
        comms_add_copy(comms_adopt(comm), handle, name);
    errno = saved_errno;
}

void files_not_opened(const struct call *call)
{
    int saved_errno = errno;
    comms_retire(call->comm);
    errno = saved_errno;
}
