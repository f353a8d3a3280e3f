/* The files are described in the kernel's Documentation/scheduler/sched-bwc.rst. */
#include "machine/quota.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine/kernel_file.h"

/* In CPUs; not positive if this group has no limit, which is written "max" or -1. */
static double read_limit(const char *folder)
{
    char quota[64], period[64], *rest;
    bool is_version_2 = kernel_file_read(folder, "cpu.max", quota, sizeof quota);
    if (!is_version_2 && !(kernel_file_read(folder, "cpu.cfs_quota_us", quota, sizeof quota) &&
                           kernel_file_read(folder, "cpu.cfs_period_us", period, sizeof period)))
        return 0;
    long long quota_us = strtoll(quota, &rest, 10);
    long long period_us = strtoll(is_version_2 ? rest : period, NULL, 10);
    return period_us > 0 ? (double)quota_us / (double)period_us : 0;
}

/* A container may see its own group at the mount point, and none of the folders of its path. */
static void search_upwards(const char *groups, const char *mount, const char *path,
                           struct cpu_quota *quota)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", groups, mount, path);
    const char *top = folder + strlen(groups) + strlen(mount);
    for (char *end = strchr(folder, '\0'); end && end >= top; end = strrchr(folder, '/')) {
        *end = '\0';
        double cpus = read_limit(folder);
        if (cpus > 0 && (!quota->cpus || cpus < quota->cpus)) {
            quota->cpus = cpus;
            memcpy(quota->folder, folder, sizeof folder);
        }
    }
}

static bool names_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

/* Lines read "4:cpu,cpuacct:/slurm/job_7", or in version 2 "0::/slurm/job_7". */
void quota_find(const char *process, const char *groups, struct cpu_quota *quota)
{
    char text[4 * PATH_MAX], *lines = text;
    quota->cpus = 0;
    kernel_file_read(process, "cgroup", text, sizeof text);
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            search_upwards(groups, "", line, quota);
        else if (line && names_cpu(controllers))
            search_upwards(groups, "/cpu", line, quota);
    }
}

static int64_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? strtoll(at + strlen(key), NULL, 10) : 0;
}

int64_t quota_throttled_ns(const struct cpu_quota *quota)
{
    char text[1024];
    if (!quota->cpus || !kernel_file_read(quota->folder, "cpu.stat", text, sizeof text))
        return 0;
    return number_after(text, "\nthrottled_time ") + 1000 * number_after(text, "\nthrottled_usec ");
}
