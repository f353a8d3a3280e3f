#include "cupti/warning.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "record/recorder.h"

/* Ranks may not talk, so they race to create an empty file that is named for the text. */
static bool claim(const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.said-%016" PRIx64, recorder_settings()->output,
             hash_text(hash_text(0, recorder_launch()->id), text));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno != EEXIST;
    close(fd);
    return true;
}

static void share(const char *lead, const char *format, va_list arguments)
{
    char text[2048];
    size_t used = (size_t)snprintf(text, sizeof text, "%s", lead);
    vsnprintf(text + used, sizeof text - used, format, arguments);
    if (claim(text))
        recorder_warn("%s", text);
    else
        recorder_note("%s", text);
}

void warning_share(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    share("", format, arguments);
    va_end(arguments);
}

void warning_no_tracing(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    recorder_condition("gpu_tracing", "absent");
    share("GPU work is not recorded: ", format, arguments);
    va_end(arguments);
}

void warning_tracing_ends(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    recorder_condition("gpu_tracing", "stopped");
    share("later GPU work is not recorded: ", format, arguments);
    va_end(arguments);
}
