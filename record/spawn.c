/* Our own threads in the user's process. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "arch/arch.h"
#include "record/core.h"
#include "record/recorder.h"

enum { STACK_BYTES = 8 << 20 };

struct task {
    void *(*body)(void *);
    void *argument;
    const char *name;
};

static atomic_int running;

static void *run(void *allocated)
{
    struct task task = *(struct task *)allocated;
    free(allocated);
    prctl(PR_SET_NAME, task.name);
    arch_hold_float_traps();
    running++;
    task.body(task.argument);
    running--;
    return NULL;
}

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *bytes)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)bytes += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    return 0;
}

/* The default follows ulimit -s, which may be gigabytes of what ulimit -v leaves the program. And
 * libc takes the program's thread-local arrays out of each stack, which may leave just a page. */
static size_t stack_bytes(void)
{
    static _Atomic size_t known;
    if (!known) {
        size_t bytes = STACK_BYTES;
        dl_iterate_phdr(add_thread_locals, &bytes);
        known = bytes;
    }
    return known;
}

static int create_without_signals(struct task *task)
{
    sigset_t all, before;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes());
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, run, task);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error ? error : pthread_detach(thread);
}

int recorder_spawn(void *(*body)(void *), void *argument, const char *name)
{
    int saved_errno = errno, error = ENOMEM;
    struct task *task = malloc(sizeof *task);
    if (task) {
        *task = (struct task){body, argument, name};
        error = create_without_signals(task);
    }
    if (error)
        free(task);
    errno = saved_errno;
    return error;
}

/* A main thread that has called pthread_exit stays as a zombie, and is counted among the threads.
 */
static bool only_ours_by_stat(char *stat)
{
    enum { FIELDS_FROM_STATE_TO_THREADS = 17 };
    char *field = strrchr(stat, ')');
    if (!field || strncmp(field, ") Z", 3) != 0)
        return false;
    for (int i = 0; field && i <= FIELDS_FROM_STATE_TO_THREADS; i++)
        field = strchr(field + 1, ' ');
    return field && strtol(field, NULL, 10) <= 1 + running;
}

bool spawn_only_ours_remain(void)
{
    /* Looking costs a descriptor that the program might miss, so only once its main thread has lost
     * its executable. */
    char text[1024];
    if (readlink("/proc/self/exe", text, sizeof text) >= 0)
        return false;
    int ours_before = running;
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    return only_ours_by_stat(text) && ours_before == running;
}
