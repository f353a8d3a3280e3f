#include "log/ticks.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "log/records.h"

bool ticks_use_counter;

static struct log_record first_clock;

static bool kernel_trusts_counter(void)
{
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    /* The kernel takes the counter off this list once it has seen the cores disagree. */
    char list[256] = " ";
    ssize_t length = read(fd, list + 1, sizeof list - 2);
    close(fd);
    return length > 0 && strstr(list, " " ARCH_CLOCKSOURCE " ");
}

void ticks_choose(void)
{
    ticks_use_counter = arch_counter_is_invariant() && kernel_trusts_counter();
    ticks_read_clock(&first_clock);
}

/* Reads the counter between two readings of the clock, and keeps the tightest of a few tries. */
void ticks_read_clock(struct log_record *record)
{
    *record = (struct log_record){.kind = LOG_CLOCK, .clock.error_ns = INT64_MAX};
    if (!ticks_use_counter) {
        record->ticks = ticks_now();
        record->clock = (struct log_clock){.raw_ns = record->ticks};
        return;
    }
    for (int attempt = 0; attempt < 5; attempt++) {
        int64_t before_ns = ticks_read_ns(CLOCK_MONOTONIC_RAW);
        int64_t ticks = arch_counter_in_order();
        int64_t error_ns = (ticks_read_ns(CLOCK_MONOTONIC_RAW) - before_ns + 1) / 2;
        if (error_ns < record->clock.error_ns) {
            record->ticks = ticks;
            record->clock = (struct log_clock){before_ns + error_ns, error_ns};
        }
    }
}

int64_t ticks_at_start(void)
{
    return first_clock.ticks;
}

static double ticks_per_ns(void)
{
    struct log_record now;
    ticks_read_clock(&now);
    int64_t elapsed_ns = now.clock.raw_ns - first_clock.clock.raw_ns;
    return elapsed_ns > 0 ? (double)(now.ticks - first_clock.ticks) / (double)elapsed_ns : 1;
}

int64_t ticks_from_ns(int64_t ns)
{
    return (int64_t)((double)ns * ticks_per_ns());
}

int64_t ticks_to_ns(int64_t ticks)
{
    return (int64_t)((double)ticks / ticks_per_ns());
}
