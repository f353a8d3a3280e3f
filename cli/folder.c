#include "cli/folder.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

/* Another user's folder may be a team's, but not where anyone can make one, as in /tmp. */
static bool looks_planted(const char *name, bool is_given)
{
    struct stat entry, parent;
    char *copy = memory_copy_text(name);
    bool known = lstat(name, &entry) == 0 && stat(dirname(copy), &parent) == 0;
    free(copy);
    if (!known)
        return false;
    bool is_strangers = entry.st_uid != geteuid() && entry.st_uid && entry.st_uid != parent.st_uid;
    if (S_ISLNK(entry.st_mode))
        return !is_given || is_strangers;
    return is_strangers && (parent.st_mode & S_ISVTX) && (parent.st_mode & S_IWOTH);
}

void folder_make_parents(char *name)
{
    for (char *slash = name; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(name, 0777);
        *slash = '/';
    }
}

char *folder_make(char *name, bool is_given)
{
    folder_make_parents(name);
    bool is_new = mkdir(name, 0777) == 0;
    if (!is_new && errno != EEXIST)
        return NULL;
    if (!is_new && looks_planted(name, is_given)) {
        errno = EEXIST;
        return NULL;
    }
    struct stat folder;
    if (stat(name, &folder) < 0)
        return NULL;
    errno = ENOTDIR;
    return S_ISDIR(folder.st_mode) && access(name, W_OK | X_OK) == 0 ? realpath(name, NULL) : NULL;
}
