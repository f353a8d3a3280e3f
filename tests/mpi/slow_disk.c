/* Preloaded, this makes the disk under the logs misbehave once they have 300 kB: with
 * SLOW_DISK=full it fills, with "slow" it takes 25 MB a second, and with "stall" one write
 * takes 3 s. With "held" it takes nothing, from the start, while a file of that name exists. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static const char *fault;

__attribute__((constructor)) static void read_fault(void)
{
    fault = getenv("SLOW_DISK");
}

__attribute__((visibility("default"))) ssize_t pwritev(int fd, const struct iovec *iovec, int count,
                                                       off_t offset)
{
    static int stalls;
    ssize_t (*next)(int, const struct iovec *, int, off_t) =
        (ssize_t(*)(int, const struct iovec *, int, off_t))dlsym(RTLD_NEXT, "pwritev");
    int is_held = fault && strcmp(fault, "held") == 0;
    while (is_held && access("held", F_OK) == 0)
        usleep(10000);
    if (!fault || is_held || offset < 300000)
        return next(fd, iovec, count, offset);
    if (strcmp(fault, "full") == 0) {
        errno = ENOSPC;
        return -1;
    }
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += iovec[i].iov_len;
    if (strcmp(fault, "slow") == 0)
        usleep(bytes / 25);
    else if (!stalls++)
        sleep(3);
    return next(fd, iovec, count, offset);
}
