/* The programs here time their own waits, so that a busy machine changes both sides of a test. */
#pragma once

#include <stdio.h>
#include <string.h>
#include <time.h>

#define IS(text, word) (strcmp(text, word) == 0)

static inline double clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline double now_ms(void)
{
    return clock_ms(CLOCK_MONOTONIC);
}

static inline void sleep_ms(double ms)
{
    long ns = (long)(ms * 1e6);
    nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
}

static inline void compute_ms(double ms)
{
    for (double end = now_ms() + ms; now_ms() < end;)
        continue;
}

/* Adds the time that the statement takes to `*total_ms`. */
#define TIMED(total_ms, ...)     \
    do {                         \
        *(total_ms) -= now_ms(); \
        __VA_ARGS__;             \
        *(total_ms) += now_ms(); \
    } while (0)

static inline void tell_wait(int rank, double ms)
{
    printf("rank %d waited %f\n", rank, ms);
    fflush(stdout);
}
