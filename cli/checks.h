/* What can be wrong with a run's settings although each value is well formed. */
#pragma once

#include "launch/launch.h"
#include "launch/settings.h"

/* False if the program may start the ranks itself: a script without a launcher, or torchrun. */
bool checks_know_ranks(const struct launch *launch);

/* Each returns 0, or -1 after a message. */
int checks_ranks(const struct settings *settings, const struct launch *launch);
int checks_metrics(const struct settings *settings);
