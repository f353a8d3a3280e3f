#include "options/tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/secrets.h"
#include "base/vec.h"

/* Returns how many words it took, or -1. */
static int take_option(const struct usage *usage, char *const *words, void *request)
{
    struct given_flag given = {0};
    while (!given.words)
        if (flags_read(usage->flags, usage->command, words, &given) < 0 ||
            given.flag->take(given.flag, given.value, (char *)request + given.flag->offset) < 0)
            return -1;
    return (int)given.words;
}

static int check_operands(const struct tool_command *tool, char *const *operands, int count)
{
    const char *command = tool->usage.command;
    if (count > tool->most_operands) {
        char *typed = secrets_mask_words(operands);
        message_print("%s takes %s, but got: %s; put quotes around a path or a list with spaces",
                      command, tool->operands, typed);
        free(typed);
        return -1;
    }
    for (int i = 0; i < tool->least_operands; i++)
        if (i == count || !*operands[i])
            return fail(0, "%s takes %s; see mpiprof %s --help", command, tool->operands, command);
    return 0;
}

typedef VEC(char *) operand_list;

/* Returns as tool_read does. */
static int take_words(const struct usage *usage, char *const *words, void *request,
                      operand_list *operands)
{
    for (bool has_options = true; *words;) {
        int taken = 1;
        if (has_options && strcmp(*words, "--") == 0)
            has_options = false;
        else if (!has_options || !flags_is_option(*words))
            VEC_PUSH(operands, *words);
        else if (help_asked(*words))
            return (int)help_asked(*words);
        else
            taken = take_option(usage, words, request);
        if (taken < 0)
            return -1;
        words += taken;
    }
    return HELP_NONE;
}

int tool_read(const struct tool_command *tool, char *const *words, void *request)
{
    operand_list operands = {0};
    int status = take_words(&tool->usage, words, request, &operands);
    VEC_PUSH(&operands, NULL);
    if (status == 0)
        status = check_operands(tool, operands.items, (int)operands.count - 1);
    if (status == 0 && tool->finish)
        status = tool->finish(request, operands.items);
    VEC_FREE(&operands);
    return status;
}

void tool_start(const struct tool_command *tool, char *const *argv, void *request)
{
    bool speaks = tool_launch().rank == 0;
    message_mute(!speaks);
    int asked = tool_read(tool, argv + (*argv != NULL), request);
    message_mute(false);
    if (asked == HELP_NONE)
        return;
    if (!speaks)
        exit(EXIT_OK); /* after a failure, the launcher might end the first task unheard */
    exit(asked < 0 ? EXIT_USAGE : help_print(&tool->usage, asked));
}

/* A step that is started from that shell inherits the port, but there the tool is the task itself.
 */
static bool is_typed_into_a_step(void)
{
    const char *task = getenv("SLURM_TASK_PID");
    return getenv("SLURM_PTY_PORT") && !(task && strtol(task, NULL, 10) == getpid());
}

struct launch tool_launch(void)
{
    struct launch launch;
    launch_detect(&launch);
    if (launch.launcher == LAUNCHER_SRUN && is_typed_into_a_step()) {
        launch.launcher = LAUNCHER_NONE;
        launch.rank = launch.local_rank = 0;
        launch.size = 1;
    }
    return launch;
}
