/* The recorder's life: started by the first call worth recording, stopped in a forked child, and
 * closed as late in exit() as can be. It installs no signal handler: the log needs no closing. */
#include "record/recorder.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/ranks.h"
#include "base/stack.h"
#include "launch/launch.h"
#include "record/core.h"
#include "record/hazard.h"
#include "record/lock.h"
#include "record/lookup.h"
#include "record/ping/ping.h"
#include "record/queue.h"
#include "record/quota.h"

enum { MAX_STRINGS = 1 << 20, LINE_BYTES = 4096 };

atomic_uint hazard_flags;
atomic_int hazard_mpi_thread;
_Atomic(bool (*)(const void *)) hazard_is_device_memory;

static atomic_bool active, attempted;
static pid_t owner;
static struct settings settings;
static struct launch launch;
static atomic_int rank;
static atomic_uint seen;

/* Starting and ending */

__attribute__((constructor)) static void note_stderr(void)
{
    message_pin_stderr();
}

static void leave_child_alone(void)
{
    active = false;
    stream_forget();
}

/* False if mpiprof did not start this process, or its settings are spoilt. */
static bool read_launch(void)
{
    const char *id = getenv(LAUNCH_ID_VARIABLE);
    launch_detect(&launch);
    rank = launch.rank;
    if (settings_from_environment(&settings) < 0 || !id || !settings.output ||
        !settings_own_texts(&settings))
        return false;
    if (worker_is_agent(&launch)) {
        attempted = false; /* it may yet have to say that no worker recorded */
        return false;
    }
    snprintf(launch.id, sizeof launch.id, "%s", id);
    if (launch.wraps_starter && launch_widen_id(&launch))
        exit_summary_claim(settings.output, id); /* or its task would find no log, and say so */
    return true;
}

static void tell_lines(const char *lines, void (*tell)(const char *format, ...))
{
    for (const char *end; lines && *lines; lines = *end ? end + 1 : end) {
        end = strchrnul(lines, '\n');
        tell("%.*s", (int)(end - lines), lines);
    }
}

static void open_log(void)
{
    owner = getpid();
    int error = stream_prepare();
    if (!error)
        error = pthread_atfork(NULL, NULL, leave_child_alone);
    if (!error) {
        active = true;
        conditions_record(&launch);
        error = writer_start();
    }
    if (error) {
        active = false;
        message_error(error, "rank %d cannot start recording; the program runs on without it",
                      launch.rank);
        return;
    }
    tell_lines(getenv(LAUNCH_NOTE_VARIABLE), recorder_note);
    tell_lines(getenv(LAUNCH_WARNING_VARIABLE), recorder_warn_for_job);
    if (settings.clock_sync == CLOCK_SYNC_PING)
        ping_start();
    if (recorder_on_start)
        recorder_on_start();
}

static void start(void *unused)
{
    (void)unused;
    attempted = true;
    ticks_choose();
    if (!read_launch())
        return;
    if (ranks_contain(settings.ranks, launch.rank, launch.local_rank == 0))
        open_log();
    exit_summary_if_ranks_are_absent(&settings, &launch);
}

static void start_once(void)
{
    stack_call(start, NULL);
}

bool recorder_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start_once);
    errno = saved_errno;
    return recorder_is_active();
}

static void close_log(void *status)
{
    if (!attempted)
        exit_summary_without_recording();
    if (!active || getpid() != owner)
        return;
    bool log_exists = writer_close(*(int *)status);
    active = false;
    exit_summary_after_recording(seen, log_exists);
}

static void finish(int status, void *unused)
{
    (void)unused;
    stack_call(close_log, &status);
}

/* Other libraries' destructors, which may call MPI, run after this one. A handler that is
 * registered now runs after them all. */
__attribute__((destructor)) static void finish_last(void)
{
    if (on_exit(finish, NULL) != 0)
        finish(0, NULL);
}

/* State */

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

void recorder_set_rank(int world_rank)
{
    rank = world_rank;
    exit_summary_remove_folder_claim();
}

void recorder_saw(enum recorder_seen what)
{
    if (!(atomic_load_explicit(&seen, memory_order_relaxed) & what))
        seen |= what;
}

/* Stream 0 */

void recorder_define(const struct log_record *record)
{
    if (recorder_is_active() && quota_admits(record))
        queue_define(record);
}

void recorder_flush(void)
{
    if (recorder_is_active())
        writer_flush();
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
        else if (!quota_admits_string(text))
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

struct line {
    enum log_kind kind;
    const char *name;
    bool is_printed;
    const char *format;
    va_list arguments;
};

static void write_line(void *unwritten)
{
    struct line *line = unwritten;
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
    struct line line = {kind, name, print, format};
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
