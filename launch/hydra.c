/* Nothing is ever sent on PMI_FD. Hydra takes a process that has spoken there for an MPI process,
 * and kills all the others if it ends without MPI_Finalize.
 *
 * Should two launches get one name, the merge tells them apart as two programs of one launch. */
#include "launch/hydra.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The proxy made the socket pair, so this finds it behind any number of wrapper scripts. */
static size_t read_proxy_arguments(int pmi_fd, char *arguments, size_t size)
{
    struct ucred proxy;
    char path[32];
    if (getsockopt(pmi_fd, SOL_SOCKET, SO_PEERCRED, &proxy, &(socklen_t){sizeof proxy}) < 0)
        return 0;
    snprintf(path, sizeof path, "/proc/%d/cmdline", (int)proxy.pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, arguments, size);
    close(fd);
    return length > 0 ? (size_t)length : 0;
}

static const char *value_of(const char *option, const char *arguments, size_t length)
{
    for (const char *word = arguments; word < arguments + length; word += strlen(word) + 1)
        if (strcmp(word, option) == 0)
            return word + strlen(word) + 1;
    return "";
}

/* Every node's proxy is told the host and port of mpiexec, and the number of its process group. */
const char *hydra_launch_name(int pmi_fd)
{
    static char name[512];
    const char *intel_name = getenv("I_MPI_HYDRA_UUID");
    if (intel_name)
        return intel_name;
    char arguments[4096] = "";
    size_t length = read_proxy_arguments(pmi_fd, arguments, sizeof arguments - 2);
    snprintf(name, sizeof name, "%.400s %.20s", value_of("--control-port", arguments, length),
             value_of("--pgid", arguments, length));
    return name;
}
