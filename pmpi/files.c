#include "pmpi/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A name may be a URL. Its password and its query are left out, since they may hold secrets. */
static void add_file(struct comm *from, int64_t handle, const char *name)
{
    char *copy = strdup(name ? name : "");
    char *host = copy ? strstr(copy, "://") : NULL, *query = copy ? strchr(copy, '?') : NULL;
    if (query && (host || strchr(query, '=')))
        *query = '\0';
    char *at = host && (!query || host < query) ? strrchr(host, '@') : NULL;
    if (at)
        memmove(host + strlen("://"), at + 1, strlen(at + 1) + 1);
    comms_add_copy(from, handle, copy ? copy : "");
    free(copy);
}

int64_t files_announce(const struct call *call, MPI_Comm comm, const char *name)
{
    int64_t stand_in = (int64_t)(intptr_t)call; /* no handle of MPI's lies on our stack */
    int saved_errno = errno;
    add_file(comms_find(HANDLE(comm)), stand_in, name);
    errno = saved_errno;
    return stand_in;
}

void files_opened(struct call *call, MPI_Comm comm, int64_t handle, const char *name)
{
    int saved_errno = errno;
    if (call->on.id)
        comms_move(call->comm, handle);
    else if (comms_find(HANDLE(comm)) == &comms_unknown) /* it was made where we could not see */
        add_file(comms_adopt(comm), handle, name);
    errno = saved_errno;
}

void files_not_opened(const struct call *call)
{
    int saved_errno = errno;
    comms_retire(call->comm);
    errno = saved_errno;
}
