/* Lines for the user: on stderr, beginning "mpiprof: ". Safe inside the user's process: one
 * write, no stdio, no signal raised, errno kept. Control characters are replaced, so names and
 * paths may be passed as they are. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum exit_status { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_REGRESSION = 3 };

void message_print(const char *format, ...) PRINTF_LIKE(1);

/* Prints the line, with the text of `errnum` (unless 0) before its first ';', which by custom
 * parts the cause from the remedy. */
void message_error(int errnum, const char *format, ...) PRINTF_LIKE(2);

/* message_error as an expression worth -1, in a form that static analysis can follow. */
#define fail(errnum, ...) (message_error(errnum, __VA_ARGS__), -1)

/* While muted, lines are dropped: for the ranks that leave a shared mistake to one of them. */
void message_mute(bool mute);

/* From now on, the listener gets each line that is not muted, without "mpiprof: ". */
void message_listen(void (*listener)(const char *line));

/* From now on, lines are dropped while descriptor 2 is not the file that it is now. A program that
 * has closed its stderr gets that number for the next file that it opens, which may be its data. */
void message_pin_stderr(void);
