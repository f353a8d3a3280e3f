/* The Slurm job that merges a launch's logs and writes its reports. Needs only libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "launch/launch.h"
#include "launch/settings.h"
#include "slurm/sbatch.h"

/* For the launcher, on every recording rank just before exec, once settings->output exists.
 * `is_lead` marks the lowest of them, which leaves the job's script in the folder if this is a
 * Slurm job, and with --submit-merge queues it. Never waits for sbatch, and leaves no child. */
void follow_up_at_launch(const struct settings *settings, const struct launch *launch,
                         bool is_lead);

/* For `mpiprof merge --submit[=OPTIONS]`: queues the merge of `folder`, to follow the Slurm job
 * that we are in, if any. `timeline` is the value of -o, or NULL. `pmi` is the logs' condition of
 * that name, or NULL for srun's default. The settings give sbatch's
 * options. Returns 0 or -1, after a message either way. */
int follow_up_submit(const char *folder, const char *timeline, const char *pmi,
                     const struct settings *settings);

/* For `mpiprof doctor`: asks `sbatch --test-only`, for at most 20 s. Prints nothing; `answer` gets
 * one line with what sbatch said, or why it could not be asked. */
enum sbatch_verdict follow_up_test(const struct settings *settings, char *answer, size_t size);
