#include "machine/cpus.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "machine/kernel_file.h"

/* The columns of a line "cpuN" of /proc/stat. The later ones are parts of these. */
enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, STAT_COLUMNS };
enum { LINE_BYTES = 128 };

struct jiffies {
    int64_t all, busy, stolen;
};

static struct jiffies parse_line(char *at)
{
    struct jiffies sums = {0};
    for (int column = 0; column < STAT_COLUMNS && *at == ' '; column++) {
        int64_t count = strtoll(at, &at, 10);
        sums.all += count;
        if (column == STEAL)
            sums.stolen = count;
        else if (column != IDLE && column != IOWAIT)
            sums.busy += count;
    }
    return sums;
}

bool cpus_read(const char *folder, const cpu_set_t *cpus, struct cpu_load *load)
{
    static char text[CPU_SETSIZE * LINE_BYTES];
    static struct jiffies last[CPU_SETSIZE];
    bool is_known = false;
    *load = (struct cpu_load){0};
    kernel_file_read(folder, "stat", text, sizeof text);
    for (char *at = text; (at = strstr(at, "\ncpu"));) {
        unsigned long cpu = strtoul(at + strlen("\ncpu"), &at, 10);
        load->online++;
        if (cpu >= CPU_SETSIZE)
            continue;
        struct jiffies now = parse_line(at), before = last[cpu];
        last[cpu] = now;
        if (!CPU_ISSET(cpu, cpus) || !before.all || now.all <= before.all)
            continue;
        load->busy += (double)(now.busy - before.busy) / (double)(now.all - before.all);
        load->stolen += (double)(now.stolen - before.stolen) / (double)(now.all - before.all);
        is_known = true;
    }
    return is_known;
}
