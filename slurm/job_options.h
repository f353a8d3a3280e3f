/* sbatch's options for the follow-up job. */
#pragma once

#include "launch/settings.h"
#include "slurm/words.h"

/* Adds the defaults that depend on the situation, then the site's and the user's options, of which
 * sbatch takes the last. Returns NULL, or what is wrong with them, which the caller frees. */
char *job_options_add(word_list *command, const struct settings *settings);

/* The option that puts the job's output into the folder. The caller frees it. */
char *job_options_output(const char *folder);

/* The Slurm job that this process is part of, as --dependency names it, or NULL. The caller frees
 * it. */
char *job_options_current_job(void);
