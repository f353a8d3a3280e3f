/* bin/mpiprof needs only libc, and always ends in exec: of the user's program, whose pid, signals,
 * exit status and descriptors thus stay its own, or of a tool in libexec/mpiprof. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "base/memory.h"
#include "base/stack.h"
#include "base/text.h"
#include "cli/run.h"
#include "options/help.h"

static int run_tool(char **words)
{
    char *folder = install_path("libexec/mpiprof"), *name = words[0];
    words[0] = memory_format("%s/%s", folder, name);
    execv(words[0], words);
    message_error(errno,
                  "cannot run %s; install mpiprof again, or to profile a program called %s, "
                  "write: mpiprof run %s",
                  words[0], name, name);
    free(words[0]);
    free(folder);
    return EXIT_FAILED;
}

static int print_version(void)
{
    printf("mpiprof %s\nMPI: %s\nCUDA: %s\n", MPIPROF_VERSION, MPIPROF_MPIS, MPIPROF_CUDA);
    return EXIT_OK;
}

static int run_command(int argc, char **argv)
{
    const char *first = argc > 1 ? argv[1] : "";
    if (text_place_among("--version|-version|-v", first, strlen(first)) >= 0)
        return print_version();
    if (strcmp(first, "help") == 0 && argc > 2 && help_is_command(argv[2]))
        return run_tool((char *[]){argv[2], "--help", NULL});
    if (strcmp(first, "help") == 0)
        return run_program((char *[]){"--help", NULL});
    if (help_is_command(first))
        return run_tool(argv + 1);
    bool has_verb = strcmp(first, "run") == 0 || strcmp(first, "profile") == 0; /* nsys's */
    return run_program(argv + (argc > 0) + has_verb);
}

struct invocation {
    int argc;
    char **argv;
    int status;
};

static void run_with_room(void *unrun)
{
    struct invocation *command = unrun;
    command->status = run_command(command->argc, command->argv);
}

int main(int argc, char **argv)
{
    struct invocation command = {argc, argv};
    stack_call(run_with_room, &command);
    return command.status;
}
