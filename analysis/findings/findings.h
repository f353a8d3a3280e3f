/* What the results mean for the user. Each measure is in the file of its name. */
#pragma once

#include "analysis/findings/rules.h"

struct findings {
    struct finding_list list; /* the machine's faults, the loop's, then other phases' */
    bool blames_machine;      /* the first does */
};

/* Whether it is of the set-up or the tear-down. */
static inline bool finding_is_apart(const struct report_finding *finding)
{
    return *finding->phase && finding->phase != phase_names[PHASE_LOOP];
}

struct run_verdict {
    struct remarks sentences;
};

struct next_command {
    const char *line; /* "" if there is nothing more to measure */
    bool compares;    /* it measures two ranks */
};

extern const struct measure findings_measure, run_verdict_measure, next_command_measure;

/* The pieces of the next command, quoted for the shell: "srun -n 64 mpiprof", the value of -k, and
 * the program with its arguments. They need the conditions and the overview. */
const char *next_command_launcher(struct results *results, int64_t rank);
const char *next_command_kernel(struct results *results, int64_t name);
const char *next_command_program(struct results *results, int64_t rank);
