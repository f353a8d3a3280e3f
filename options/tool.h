/* How each program in libexec/mpiprof starts. Under a launcher every task has the same command
 * line, so the first one alone prints the help or names a mistake. */
#pragma once

#include "launch/launch.h"
#include "options/help.h"

struct tool_command {
    struct usage usage;
    int least_operands, most_operands;
    const char *operands; /* "one folder of logs" */
    /* Gets the operands, once all options are in the request. Returns 0, or -1 after a message.
     * May be NULL. */
    int (*finish)(void *request, char *const *operands);
};

/* Fills in the request from the words after the command's name, whose texts it borrows. Returns
 * HELP_NONE, the form of help that they ask for, or -1 after a message. */
int tool_read(const struct tool_command *tool, char *const *words, void *request);

/* The same from main's argv, but exits after the help or a mistake. */
void tool_start(const struct tool_command *tool, char *const *argv, void *request);

/* The tasks that run this tool. One that is typed into the shell of `srun --pty` is alone. */
struct launch tool_launch(void);
