#include "cli/foreign_flags.h"

#include <string.h>

#include "base/text.h"

#define NO_SAMPLING "mpiprof does not sample the CPU"
#define AFTERWARDS "mpiprof report prints the figures, as text or CSV, after the run"
#define AS_IT_RUNS "mpiprof measures a kernel as the job runs it, with its clocks and caches"
#define NEVER_ENDS "the program always runs to its own end"
#define USE_METRICS "mpiprof metrics lists the sets and metrics"
#define ONE_RATE "--gpu-metrics[=INTERVAL] samples the GPUs that the ranks use"

/* clang-format off */
const struct habit habits_table[] = {
    /* Both */
    {"force-overwrite", 'f', HABIT_SWITCH, "*"},
    {"kill", 0, HABIT_VALUE, "none|no|off|0|false", HABIT_IGNORED, NEVER_ENDS},
    {"export", 0, HABIT_VALUE, "none", HABIT_REFUSED,
     "-o names the folder of logs, and mpiprof merge and mpiprof export convert it after the run"},

    /* nsys */
    {"stats", 0, HABIT_SWITCH, "false", HABIT_IGNORED, AFTERWARDS},
    {"sample", 0, HABIT_VALUE, "none", HABIT_IGNORED, NO_SAMPLING},
    {"cpuctxsw", 0, HABIT_VALUE, "none", HABIT_IGNORED, NO_SAMPLING},
    {"backtrace", 'b', HABIT_VALUE, "none", HABIT_IGNORED, NO_SAMPLING},
    {"cudabacktrace", 0, HABIT_VALUE, "none", HABIT_IGNORED, "only MPI calls have their call site"},
    {"mpi-impl", 0, HABIT_VALUE, "*"},
    {"trace-fork-before-exec", 0, HABIT_SWITCH, "false", HABIT_IGNORED,
     "a forked child is recorded only once it has called exec"},
    {"show-output", 'w', HABIT_SWITCH, "true", HABIT_IGNORED, "the program's output stays its own"},
    {"stop-on-exit", 'x', HABIT_SWITCH, "true", HABIT_IGNORED, "recording ends with the process"},
    {"wait", 0, HABIT_VALUE, "*"},
    {"cuda-graph-trace", 0, HABIT_VALUE, "node", HABIT_IGNORED, "each node of a graph is recorded"},
    {"nic-metrics", 0, HABIT_SWITCH, "false", HABIT_IGNORED,
     "mpiprof does not read the network's counters"},
    {"env-var", 'e', HABIT_VALUE, "", HABIT_REFUSED, "set the variable before the launcher"},
    {"gpu-metrics-device", 0, HABIT_VALUE, "none", HABIT_REFUSED, ONE_RATE},
    {"gpu-metrics-devices", 0, HABIT_VALUE, "none", HABIT_REFUSED, ONE_RATE},
    {"gpu-metrics-frequency", 0, HABIT_VALUE, "", HABIT_REFUSED, ONE_RATE},

    /* ncu */
    {"target-processes", 0, HABIT_VALUE, "all", HABIT_IGNORED,
     "child processes are recorded too, and --ranks and --replay-ranks choose among ranks"},
    {"nvtx", 0, HABIT_SWITCH, "true", HABIT_IGNORED, "leave nvtx out of --trace instead"},
    {"kernel-name-base", 0, HABIT_VALUE, "function|demangled", HABIT_IGNORED,
     "-k takes any form of a name, and regex: searches the demangled one"},
    {"clock-control", 0, HABIT_VALUE, "none", HABIT_IGNORED, AS_IT_RUNS},
    {"cache-control", 0, HABIT_VALUE, "none", HABIT_IGNORED, AS_IT_RUNS},
    {"import-source", 0, HABIT_SWITCH, "false", HABIT_IGNORED,
     "mpiprof has no source-line view of kernels"},
    {"csv", 0, HABIT_SWITCH, "false", HABIT_IGNORED, AFTERWARDS},
    {"page", 0, HABIT_VALUE, "", HABIT_IGNORED, AFTERWARDS},
    {"print-summary", 0, HABIT_VALUE, "none", HABIT_IGNORED, AFTERWARDS},
    {"section", 0, HABIT_VALUE, "", HABIT_REFUSED, "choose with --set or --metrics"},
    {"kernel-regex", 0, HABIT_VALUE, "", HABIT_REFUSED, "write -k regex:EXPR"},
    {"profile-from-start", 0, HABIT_SWITCH, "true", HABIT_REFUSED,
     "choose launches with -s or --nvtx-include, and the traced time with --capture-range"},
    {"list-sets", 0, HABIT_SWITCH, "", HABIT_REFUSED, USE_METRICS},
    {"query-metrics", 0, HABIT_SWITCH, "", HABIT_REFUSED, USE_METRICS},
    {0},
};
/* clang-format on */

const struct habit *habits_find(const char *name)
{
    for (const struct habit *habit = habits_table; habit->name; habit++)
        if (strcmp(habit->name, name) == 0)
            return habit;
    return NULL;
}

bool habits_is_harmless(const struct habit *habit, const char *value)
{
    if (habit->takes == HABIT_SWITCH)
        value = value && text_truth(value) == 0 ? "false" : "true";
    return strcmp(habit->harmless, "*") == 0 ||
           text_place_among(habit->harmless, value, strlen(value)) >= 0;
}
