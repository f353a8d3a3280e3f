#include "base/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"

/* Removing what is unfinished
 *
 * A signal handler cannot walk a folder, and SIGKILL or a crash runs none. So a shell waits at a
 * pipe that only we hold open, and removes the unfinished output when that closes. */

static char guarded_name[PATH_MAX];
static atomic_int sweeper;
static int sweeper_pipe;

/* It is in a session of its own and ignores a scheduler's signals, so that it outlives us. */
static void start_sweeper(void)
{
    char script[] = "trap '' HUP INT TERM USR1 USR2; read -r _ || command -p rm -rf -- \"$1\"";
    char *words[] = {"sh", "-c", script, "mpiprof", guarded_name, NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t child;
    sweeper_pipe = ends[1];
    if (posix_spawn(&child, "/bin/sh", &actions, &attributes, words, (char *[]){NULL}) == 0)
        sweeper = child;
    else
        close(ends[1]);
    close(ends[0]);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

static void end_sweeper(bool has_work)
{
    pid_t child = atomic_exchange(&sweeper, 0);
    if (!child)
        return;
    if (!has_work)
        kill(child, SIGKILL);
    close(sweeper_pipe);
    waitpid(child, NULL, 0);
}

void outfile_abandon(void)
{
    end_sweeper(guarded_name[0] && unlink(guarded_name) < 0);
}

static void end_by_signal(int number)
{
    outfile_abandon();
    signal(number, SIG_DFL);
    raise(number);
}

/* With these handlers, it is gone by the time that our parent learns of our end. */
static char *guard(char *name)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXCPU};
    static bool is_prepared;
    if (!name || strlen(name) >= sizeof guarded_name)
        return name;
    memcpy(guarded_name, name, strlen(name) + 1);
    start_sweeper();
    if (is_prepared)
        return name;
    is_prepared = true;
    atexit(outfile_abandon);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN) /* as under nohup */
            signal(endings[i], SIG_IGN);
    return name;
}

static void stop_guarding(void)
{
    end_sweeper(false);
    guarded_name[0] = '\0';
}

/* Opening and closing */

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
    if (fd < 0) {
        stop_guarding();
        free(name);
    }
    errno = saved_errno;
    return fd < 0 ? -1 : 0;
}

static int create(struct outfile *outfile, const char *path, char *name)
{
    int fd = name ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    return take(outfile, path, name, fd);
}

int outfile_open(struct outfile *outfile, const char *path)
{
    if (!outfile_is_stream(path))
        return create(outfile, path, guard(choose_name(path)));
    int links = names_descriptor(path) ? 0 : O_NOFOLLOW;
    return take(outfile, path, NULL, open(path, O_WRONLY | O_APPEND | O_CLOEXEC | links));
}

int outfile_open_file(struct outfile *outfile, const char *path)
{
    return create(outfile, path, choose_name(path));
}

int outfile_open_folder(struct outfile *outfile, const char *path)
{
    char *name = guard(choose_name(path));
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
    stop_guarding();
    free(outfile->name);
    errno = saved_errno;
    return is_whole && !placed ? -1 : 0;
}
