#include "cli/report_once.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"

/* Ranks of one launch share their parent on each node. The claim is a lock on one byte of
 * /dev/null, which needs no writable folder and leaves nothing behind. It lasts as long as the
 * process. */
bool report_once_for_node(const struct launch *launch, const char *subject)
{
    if (launch->size == 1)
        return true;
    uint64_t hash = hash_text(hash_text((uint64_t)getppid(), launch->host), subject);
    struct flock claim = {.l_type = F_WRLCK, .l_start = (off_t)(hash >> 2), .l_len = 1};
    int fd = open("/dev/null", O_WRONLY);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &claim) == 0)
        return true;
    bool taken = errno == EAGAIN || errno == EACCES;
    close(fd);
    return !taken;
}

bool report_once_for_job(const struct launch *launch)
{
    /* Where ranks run different command lines, rank 0 may not run mpiprof at all. */
    const char *command_lines = getenv("OMPI_NUM_APP_CTX");
    if (command_lines && strcmp(command_lines, "1") != 0)
        return report_once_for_node(launch, "usage");
    return launch->rank == 0;
}

void report_once_defer(void)
{
    sleep(1);
}
