/* mpiprof metrics: lists the sets, and lists, describes and validates a chip's metrics. */
#include <stdlib.h>

#include "base/message.h"
#include "counters/command/query.h"
#include "counters/sets.h"
#include "options/tool.h"

struct metrics_request {
    struct query query;
    bool lists_all, checks;
};

static int take_set(const struct flag *flag, const char *value, void *field)
{
    if (!sets_find(value))
        return fail(0, "there is no set '%s'; mpiprof metrics lists them", value);
    return flags_take_text(flag, value, field);
}

static int finish_request(void *whole, char *const *operands)
{
    struct metrics_request *request = whole;
    request->query.word = operands[0] ? operands[0] : request->lists_all ? "" : NULL;
    return 0;
}

#define FIELD(name) offsetof(struct metrics_request, name)

/* clang-format off */
static const struct flag flags[] = {
    {"chip", 0, "CHIP", "such as GA100 (the A100) or GH100 (default: this node's first GPU)",
     flags_take_text, FIELD(query.chip)},
    {"set", 0, "SET", "list the set's metrics, and count its passes", take_set, FIELD(query.set)},
    {"metrics", 0, "LIST", "validate and describe these metrics, and count their passes",
     flags_take_text, FIELD(query.metrics)},
    {"gpu-metrics", 0, NULL, "list what a run's --gpu-metrics can sample on the chip",
     flags_take_switch, FIELD(query.lists_sampled)},
    {"all", 0, NULL, "list all of the chip's metrics", flags_take_switch, FIELD(lists_all)},
    {"check", 0, NULL, NULL, flags_take_switch, FIELD(checks)},
    {0},
};
/* clang-format on */

static const struct tool_command tool = {
    .usage = {.command = "metrics",
              .forms = "mpiprof metrics [OPTION...] [WORD]",
              .about = "Lists and validates what a run's --set and --metrics can measure. Alone, "
                       "it lists the sets. With a WORD, it lists the metrics whose name or "
                       "description holds it. With --chip it needs no GPU.",
              .flags = flags,
              .examples = "mpiprof metrics --chip GA100 --set memory\n"
                          "mpiprof metrics --chip GA100 'bank conflicts'"},
    .most_operands = 1,
    .operands = "one word to search for",
    .finish = finish_request,
};

/* For the launcher, which stops only on EXIT_USAGE. Sets need no check: they leave out what a chip
 * lacks. */
static int check_for_launcher(const struct launch *launch)
{
    const char *metrics = getenv("MPIPROF_METRICS");
    message_mute(launch->rank != 0);
    return metrics && *metrics ? query_check(metrics, launch->size > 1) : EXIT_OK;
}

int main(int argc, char **argv)
{
    struct metrics_request request = {0};
    (void)argc;
    tool_start(&tool, argv, &request);
    unsetenv("CUDA_INJECTION64_PATH"); /* this is no rank, and CUPTI has room for one client */
    struct launch launch;
    launch_detect(&launch);
    if (request.checks)
        return check_for_launcher(&launch);
    return tool_launch().rank == 0 ? query_answer(&request.query) : EXIT_OK;
}
