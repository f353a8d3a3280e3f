#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"

static char guarded_name[PATH_MAX];

/* These are the system's own links. */
static bool names_descriptor(const char *path)
{
    static const char *const beginnings[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/",
                                             "/proc/self/fd/"};
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (strncmp(path, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

bool outfile_is_stream(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return false;
    return (S_ISLNK(status.st_mode) && names_descriptor(path)) || S_ISCHR(status.st_mode) ||
           (S_ISFIFO(status.st_mode) && status.st_uid == geteuid());
}

/* Of a long name it keeps the beginning, so that the suffix fits. */
static char *choose_name(const char *path)
{
    enum { MOST_KEPT = NAME_MAX - 55 };
    const char *last = path_base_name(path);
    unsigned long long random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return NULL;
    int length = (int)(last - path + strnlen(last, MOST_KEPT));
    return memory_format("%.*s.partial-%016llx", length, path, random);
}

static int take(struct outfile *outfile, const char *path, char *name, int fd)
{
    int saved_errno = errno;
    *outfile = (struct outfile){.path = path, .name = fd < 0 ? NULL : name, .fd = fd};
    snprintf(outfile->handle, sizeof outfile->handle, "/proc/self/fd/%d", fd);
    if (fd < 0)
        free(name);
    errno = saved_errno;
    return fd < 0 ? -1 : 0;
}

int outfile_open(struct outfile *outfile, const char *path)
{
    if (!outfile_is_stream(path))
        return outfile_open_file(outfile, path);
    int links = names_descriptor(path) ? 0 : O_NOFOLLOW;
    return take(outfile, path, NULL, open(path, O_WRONLY | O_APPEND | O_CLOEXEC | links));
}

int outfile_open_file(struct outfile *outfile, const char *path)
{
    char *name = choose_name(path);
    int fd = name ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    return take(outfile, path, name, fd);
}

int outfile_open_folder(struct outfile *outfile, const char *path)
{
    char *name = choose_name(path);
    bool made = name && mkdir(name, 0777) == 0;
    return take(outfile, path, name, made ? open(name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1);
}

FILE *outfile_stream(const struct outfile *outfile)
{
    int fd = fcntl(outfile->fd, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? NULL : memory_checked(fdopen(fd, "w"));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int outfile_close(struct outfile *outfile, bool is_whole)
{
    int saved_errno = errno;
    /* A network file system may keep a write's error for the close. */
    bool closed = close(outfile->fd) == 0;
    bool placed =
        is_whole && closed && (!outfile->name || rename(outfile->name, outfile->path) == 0);
    saved_errno = is_whole && !placed ? errno : saved_errno;
    if (outfile->name && !placed)
        nftw(outfile->name, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    guarded_name[0] = '\0';
    free(outfile->name);
    errno = saved_errno;
    return is_whole && !placed ? -1 : 0;
}

void outfile_abandon(void)
{
    if (guarded_name[0])
        unlink(guarded_name);
}

static void end_by_signal(int number)
{
    outfile_abandon();
    signal(number, SIG_DFL);
    raise(number);
}

void outfile_guard(const struct outfile *outfile)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXCPU, SIGXFSZ};
    if (!outfile->name)
        return;
    strncpy(guarded_name, outfile->name, sizeof guarded_name - 1);
    atexit(outfile_abandon);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN) /* as under nohup */
            signal(endings[i], SIG_IGN);
}
