#include "record/idle.h"

#include <errno.h>
#include <sys/resource.h>

#include "arch/arch.h"
#include "base/compare.h"

enum {
    READING_PERIOD_NS = 200000, /* a reading takes under 1 us */
    PERIODS_PER_SLEEP = 4,      /* no sleep is shorter than the timer's slack of 50 us */
    SWITCH_NS = 30000, /* the CPU time that leaving the processor and coming back may take */
};

static void take_reading(struct idle_meter *meter)
{
    int saved_errno = errno;
    struct rusage usage;
    struct timespec cpu;
    struct idle_reading *reading = &meter->reading;
    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) == 0 && getrusage(RUSAGE_THREAD, &usage) == 0)
        *reading = (struct idle_reading){0, cpu.tv_sec * INT64_C(1000000000) + cpu.tv_nsec,
                                         usage.ru_nvcsw, usage.ru_nivcsw};
    meter->last_ticks = reading->ticks = ticks_now();
    meter->polls = 0;
    errno = saved_errno;
}

/* A thread that only lost the processor goes on with what it was doing, so that time is idle only
 * if it spins, or yields in a loop. */
static struct idle_verdict judge(struct idle_meter *meter)
{
    struct idle_verdict verdict = {meter->long_gaps};
    struct idle_reading before = meter->reading;
    int64_t polls = meter->polls;
    take_reading(meter);
    meter->long_gaps = 0;

    int64_t cpu_ns = meter->reading.cpu_ns - before.cpu_ns;
    int64_t sleeps = meter->reading.sleeps - before.sleeps;
    int64_t switches = sleeps + meter->reading.preemptions - before.preemptions;
    int64_t busy_ns = cpu_ns - switches * SWITCH_NS;
    meter->excess_ns = max64(meter->excess_ns, 0) / 2 + busy_ns - polls * meter->short_gap_ns;
    meter->rested = false;
    if (!sleeps && (!switches || meter->excess_ns > 0))
        return verdict;
    int64_t busy = busy_ns / 1000 * meter->reading_period / (READING_PERIOD_NS / 1000);
    verdict.idle = clamp64(meter->reading.ticks - before.ticks - busy, 0, verdict.gaps);
    meter->rested = idle_was_most(verdict);
    return verdict;
}

struct idle_verdict idle_judge(struct idle_meter *meter)
{
    bool is_enough = meter->long_gaps >= meter->reading_period / PERIODS_PER_SLEEP;
    return is_enough ? judge(meter) : (struct idle_verdict){0};
}

/* Most runs are a poll or two amid other calls, so the last verdict serves while it is fresh. */
int64_t idle_begin(struct idle_meter *meter, int64_t short_gap_ns, int64_t start_ticks,
                   int64_t end_ticks)
{
    if (!meter->reading_period) {
        meter->short_gap_ns = short_gap_ns;
        struct arch_float_state floats = arch_hold_float_traps(); /* the flags are the program's */
        meter->reading_period = max64(ticks_from_ns(READING_PERIOD_NS), 1);
        arch_restore_float_traps(&floats);
        meter->short_gap = meter->reading_period * short_gap_ns / READING_PERIOD_NS;
        take_reading(meter);
        return 0;
    }
    meter->long_gaps = 0;
    int64_t short_gap = idle_add(meter, start_ticks, end_ticks), long_gap = meter->long_gaps;
    if (end_ticks - meter->reading.ticks >= meter->reading_period)
        judge(meter);
    meter->long_gaps = 0;
    return meter->rested ? short_gap + long_gap : short_gap;
}
