#include "base/message.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum { LINE_BYTES = 4096 };

#define PREFIX "mpiprof: "

static bool muted, is_pinned;
static void (*listen_to)(const char *line);
static struct stat pinned; /* zeroed if stderr was closed */

static bool stderr_has_changed(void)
{
    struct stat now;
    return is_pinned && (fstat(STDERR_FILENO, &now) < 0 || now.st_dev != pinned.st_dev ||
                         now.st_ino != pinned.st_ino);
}

/* A closed pipe or a file size limit answers a write with a signal that ends the process. */
static void write_without_signals(const char *line, size_t length)
{
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    if (write(STDERR_FILENO, line, length) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void print_line(int errnum, const char *format, va_list arguments)
{
    if (muted)
        return;
    int saved_errno = errno;
    char text[LINE_BYTES], line[LINE_BYTES + 256];
    vsnprintf(text, sizeof text, format, arguments);

    const char *remedy = strstr(text, "; ");
    int cause_length = remedy ? (int)(remedy - text) : (int)strlen(text);
    snprintf(line, sizeof line - 1, PREFIX "%.*s%s%.200s%s", cause_length, text, errnum ? ": " : "",
             errnum ? strerror(errnum) : "", text + cause_length);
    text_make_printable(line);
    if (listen_to)
        listen_to(line + strlen(PREFIX));
    size_t length = strlen(line);
    line[length++] = '\n';
    if (!stderr_has_changed())
        write_without_signals(line, length);
    errno = saved_errno;
}

void message_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(0, format, arguments);
    va_end(arguments);
}

void message_error(int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(errnum, format, arguments);
    va_end(arguments);
}

void message_mute(bool mute)
{
    muted = mute;
}

void message_listen(void (*listener)(const char *line))
{
    listen_to = listener;
}

void message_pin_stderr(void)
{
    int saved_errno = errno;
    fstat(STDERR_FILENO, &pinned);
    is_pinned = true;
    errno = saved_errno;
}
