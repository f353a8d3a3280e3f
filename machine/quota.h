/* The limit that a control group, of version 1 or 2, puts on the process's CPU time. */
#pragma once

#include <limits.h>
#include <stdint.h>

struct cpu_quota {
    double cpus; /* 0 if there is none */
    char folder[PATH_MAX];
};

/* The tightest one of the process's group and those above it. The folders are /proc/self and
 * /sys/fs/cgroup. */
void quota_find(const char *process, const char *groups, struct cpu_quota *quota);

/* For how long it has held the group back so far, summed over the CPUs. */
int64_t quota_throttled_ns(const struct cpu_quota *quota);
