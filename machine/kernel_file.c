#include "machine/kernel_file.h"

#include <limits.h>
#include <stdio.h>

#include "record/descriptor.h"

bool kernel_file_read(const char *folder, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = descriptor_open(AT_FDCWD, path, O_RDONLY, 0);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, text, size - 1);
    descriptor_close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}
