/* How busy the CPUs were, with any process. For one thread to call. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* Mean numbers of CPUs. */
struct cpu_load {
    double busy, stolen; /* the second by a hypervisor */
    int online;          /* in the whole node */
};

/* From the stat file in `folder`, which is /proc: the load on `cpus` since the last call. False the
 * first time, and if the kernel's counters have not moved. */
bool cpus_read(const char *folder, const cpu_set_t *cpus, struct cpu_load *load);
