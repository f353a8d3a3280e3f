/* What the recorder offers its sources: the facts of the process, stream 0, and threads. It knows
 * nothing of them, nor of the writer; record/lifetime.c turns it on and off. */
#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/hash.h"
#include "base/ranks.h"
#include "base/stack.h"
#include "record/hazard.h"
#include "record/lock.h"
#include "record/lookup.h"
#include "record/queue.h"

enum { MAX_STRINGS = 1 << 20, LINE_BYTES = 4096 };
enum { BLOBS_PART = 4 }; /* of --max-size */

atomic_uint hazard_flags;
atomic_int hazard_mpi_thread;
_Atomic(bool (*)(const void *)) hazard_is_device_memory;

static atomic_bool active;
static struct settings settings;
static struct launch launch;
static atomic_int rank;
static atomic_uint seen;

/* State */

void recorder_configure(const struct settings *chosen, const struct launch *detected)
{
    settings = *chosen;
    launch = *detected;
    rank = launch.rank;
}

void recorder_set_active(bool is_active)
{
    active = is_active;
}

bool recorder_is_active(void)
{
    return atomic_load_explicit(&active, memory_order_acquire);
}

const struct settings *recorder_settings(void)
{
    return &settings;
}

const struct launch *recorder_launch(void)
{
    return &launch;
}

int recorder_rank(void)
{
    return rank;
}

void recorder_remove_folder_claim(void)
{
    const char *link = getenv(LAUNCH_CLAIM_VARIABLE);
    if (link)
        unlink(link);
}

void recorder_set_rank(int world_rank)
{
    rank = world_rank;
    recorder_remove_folder_claim();
}

void recorder_saw(enum recorder_seen what)
{
    if (!(atomic_load_explicit(&seen, memory_order_relaxed) & what))
        seen |= what;
}

unsigned recorder_seen_so_far(void)
{
    return seen;
}

/* The quota, which holds stream 0 to --max-size
 *
 * The filter can turn events into totals, but a program may also make names, communicators and
 * streams without end. These draw on a quota: all of --max-size at first, and a small remainder
 * once the log is full. */

/* A record counts as its text and about this much. The remainder lets the totals name what the
 * program first does late in its run. */
enum { RECORD_BYTES = 8, REMAINDER_PART = 64, LEAST_REMAINDER = 64 << 10 };

static _Atomic int64_t spent, spent_at_cut = -1;

static bool quota_spend(const char *text)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    int64_t max_size = recorder_settings()->max_size, at_cut = spent_at_cut;
    int64_t remainder = max_size / REMAINDER_PART;
    int64_t limit = (at_cut >= 0 && at_cut < max_size ? at_cut : max_size) +
                    (remainder > LEAST_REMAINDER ? remainder : LEAST_REMAINDER);
    int64_t bytes = RECORD_BYTES + (int64_t)(text ? strnlen(text, LOG_MAX_TEXT) : 0);
    if (atomic_fetch_add(&spent, bytes) + bytes <= limit)
        return true;
    if (!atomic_flag_test_and_set(&warned))
        recorder_warn("the log is past --max-size, so later names share one, and later "
                      "communicators and streams are not described; raise it");
    return false;
}

/* False if the record is to be left out. */
static bool quota_admits(const struct log_record *record)
{
    static _Atomic int64_t last_comm; /* they are defined under a lock, in the order of their ids */
    switch (record->kind) {
    case LOG_COMM:
        if (!quota_spend(record->text))
            return false;
        last_comm = record->comm.id;
        return true;
    case LOG_COMM_MEMBERS: /* all or none */
        spent += RECORD_BYTES;
        return record->comm_members.comm <= last_comm;
    case LOG_COMM_SOURCE:
        spent += RECORD_BYTES;
        return record->comm_source.comm <= last_comm;
    case LOG_COMM_NAME:
    case LOG_THREAD_NAME:
    case LOG_STREAM_NAME:
    case LOG_CUDA_STREAM:
        return quota_spend(record->text);
    default:
        return true;
    }
}

void recorder_cut_quota(void)
{
    if (spent_at_cut < 0)
        spent_at_cut = spent;
}

/* Stream 0 */

void recorder_define(const struct log_record *record)
{
    if (recorder_is_active() && quota_admits(record))
        queue_define(record);
}

int64_t recorder_blob(const void *bytes, size_t size)
{
    static _Atomic size_t total;
    if (!recorder_is_active())
        return 0;
    int saved_errno = errno;
    bool fits = atomic_fetch_add(&total, size) + size <= (size_t)settings.max_size / BLOBS_PART;
    int64_t id = fits ? queue_blob(bytes, size) : 0;
    if (!id)
        total -= size;
    errno = saved_errno;
    return id;
}

/* Strings are known by their 64-bit hash alone, so that we keep no copy of the program's names. */
int64_t recorder_string(const char *text)
{
    static struct lock lock = LOCK_INITIALIZER;
    static struct lookup ids;
    static _Atomic int64_t count;

    if (!text || !*text || !recorder_is_active())
        return 0;
    uint64_t key = hash_text(0, text);
    int64_t id = (int64_t)lookup_find(&ids, key);
    if (id || count == MAX_STRINGS)
        return id ? id : MAX_STRINGS;

    lock_take(&lock);
    id = count == MAX_STRINGS ? MAX_STRINGS : (int64_t)lookup_find(&ids, key);
    if (!id) {
        id = count + 1;
        if (id == MAX_STRINGS)
            recorder_warn("more than %d different names; the rest share one", MAX_STRINGS - 1);
        else if (!quota_spend(text))
            id = MAX_STRINGS;
        if (id == MAX_STRINGS)
            text = "(too many names)";
        recorder_define(&(struct log_record){.kind = LOG_STRING, .text = text, .string = {id}});
        lookup_set(&ids, key, (uintptr_t)id);
        count = id;
    }
    lock_release(&lock);
    return id;
}

struct log_line {
    enum log_kind kind;
    const char *name;
    bool is_printed;
    const char *format;
    va_list arguments;
};

static void write_line(void *unwritten)
{
    struct log_line *line = unwritten;
    char text[LINE_BYTES];
    size_t used = line->name ? (size_t)snprintf(text, sizeof text, "%.100s=", line->name) : 0;
    vsnprintf(text + used, sizeof text - used, line->format, line->arguments);
    recorder_define(&(struct log_record){.kind = line->kind, .text = text});
    if (line->is_printed && recorder_is_active())
        message_print("rank %d: %s", recorder_rank(), text);
}

static void define_line(enum log_kind kind, const char *name, bool print, const char *format,
                        va_list arguments)
{
    int saved_errno = errno;
    struct log_line line = {kind, name, print, format};
    va_copy(line.arguments, arguments);
    stack_call(write_line, &line);
    va_end(line.arguments);
    errno = saved_errno;
}

void recorder_condition(const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    define_line(LOG_CONDITION, name, false, format, arguments);
    va_end(arguments);
}

void recorder_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    define_line(LOG_NOTE, NULL, false, format, arguments);
    va_end(arguments);
}

void recorder_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    define_line(LOG_NOTE, NULL, true, format, arguments);
    va_end(arguments);
}

void recorder_warn_for_job(const char *format, ...)
{
    if (!recorder_is_active() || recorder_rank() != ranks_lowest(settings.ranks))
        return;
    va_list arguments;
    va_start(arguments, format);
    define_line(LOG_NOTE, NULL, true, format, arguments);
    va_end(arguments);
}

/* Our own threads */

enum { STACK_BYTES = 8 << 20 };

struct thread_task {
    void *(*body)(void *);
    void *argument;
    const char *name;
};

static atomic_int running;

static void *run_task(void *allocated)
{
    struct thread_task task = *(struct thread_task *)allocated;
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

static int create_without_signals(struct thread_task *task)
{
    sigset_t all, before;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes());
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, &attributes, run_task, task);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error ? error : pthread_detach(thread);
}

int recorder_spawn(void *(*body)(void *), void *argument, const char *name)
{
    int saved_errno = errno, error = ENOMEM;
    struct thread_task *task = malloc(sizeof *task);
    if (task) {
        *task = (struct thread_task){body, argument, name};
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

bool recorder_is_left_alone(void)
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
