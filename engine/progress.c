#include "engine/progress.h"

#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/message.h"

enum { BAR_DELAY_MS = 300, BAR_INTERVAL_MS = 100, LINE_INTERVAL_MS = 10000, BAR_WIDTH = 30 };

static struct {
    bool is_shown, is_verbose, on_terminal;
    const char *stage;
    int64_t total, stage_start_ms;
    _Atomic int64_t done, due_ms;
    atomic_bool has_bar;
} progress;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void progress_show(bool verbose)
{
    progress.is_shown = true;
    progress.is_verbose = verbose;
    progress.on_terminal = isatty(STDERR_FILENO);
    progress.due_ms = now_ms() + (progress.on_terminal ? BAR_DELAY_MS : LINE_INTERVAL_MS);
}

static void draw(int64_t done)
{
    int percent = done < progress.total ? (int)(100.0 * (double)done / (double)progress.total)
                  : progress.total      ? 100
                                        : 0;
    if (!progress.on_terminal) {
        message_print("%s: %d%%", progress.stage, percent);
        return;
    }
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < percent * BAR_WIDTH / 100 ? '#' : '-';
    fprintf(stderr, "\rmpiprof: %-20s [%s] %3d%%", progress.stage, bar, percent);
    progress.has_bar = true;
}

void progress_add(int64_t done)
{
    if (!progress.is_shown)
        return;
    int64_t all_done = atomic_fetch_add(&progress.done, done) + done;
    int64_t due_ms = atomic_load(&progress.due_ms), time_ms = now_ms();
    int64_t next_ms = time_ms + (progress.on_terminal ? BAR_INTERVAL_MS : LINE_INTERVAL_MS);
    if (time_ms >= due_ms && atomic_compare_exchange_strong(&progress.due_ms, &due_ms, next_ms))
        draw(all_done);
}

void progress_end(void)
{
    if (atomic_exchange(&progress.has_bar, false))
        fputs("\r\033[K", stderr);
    if (progress.is_verbose && progress.stage)
        message_print("%s took %.3f s", progress.stage,
                      (double)(now_ms() - progress.stage_start_ms) / 1000);
    progress.stage = NULL;
}

void progress_begin(const char *stage, int64_t total)
{
    bool had_bar = progress.has_bar;
    progress_end();
    progress.stage = stage;
    progress.total = total;
    progress.done = 0;
    progress.stage_start_ms = now_ms();
    if (had_bar)
        draw(0);
}
