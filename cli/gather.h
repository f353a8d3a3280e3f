/* Brings the logs of ranks with different working directories into one folder. Ranks that share a
 * directory have their folder there, wherever the launcher was started. */
#pragma once

#include "cli/origin.h"

/* The path that this rank should use for the folder `name`, which the caller frees. The launch
 * has its id. It may set LAUNCH_CLAIM_VARIABLE. */
char *gather_folder(const struct launch *launch, const struct origin *origin, const char *name);
