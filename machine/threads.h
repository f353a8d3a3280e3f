/* How long the process's threads ran, and how long they were ready to run but had no CPU. For one
 * thread to call. */
#pragma once

#include <sched.h>

#include "log/records.h"

/* Reads each thread's schedstat in `folder`, which is /proc/self/task, and fills in the fields of
 * `use` that concern threads, for the time since the last call. `cpus` becomes those on which the
 * working threads may run, unless none worked. */
void threads_read(const char *folder, struct log_cpu_use *use, cpu_set_t *cpus);
