#include "analysis/results.h"

#include <stdarg.h>
#include <stdio.h>

#include "analysis/findings/findings.h"
#include "analysis/kernel/kernel_report.h"
#include "analysis/measure/measure.h"
#include "analysis/model/links.h"
#include "base/ranks.h"
#include "engine/pool.h"

typedef void step(struct results *results);

struct steps {
    struct results *results;
    step *const *steps;
};

static void take_steps(void *context, struct rows part)
{
    const struct steps *steps = context;
    for (int64_t i = part.first; i < part.end; i++)
        steps->steps[i](steps->results);
}

static void side_by_side(struct results *results, step *const *steps, int64_t count)
{
    pool_for(count, 1, take_steps, &(struct steps){results, steps});
}

static void measure_totals(struct results *results)
{
    rank_times_measure(results);
    summaries_measure(results);
    devices_measure(results);
    memory_use_measure(results);
}

static void measure_everything(struct results *results)
{
    static step *const single_threaded[] = {traffic_measure, path_measure, iterations_measure};
    measure_totals(results);
    side_by_side(results, single_threaded, COUNT_OF(single_threaded));
    device_health_measure(results);
    sampled_measure(results);
    blame_measure(results);
    rank_times_measure_outsider(results);
    stuck_measure(results);
}

/* The replay may be one thread's work, and is the longest step, so all others run beside it. */
static void measure(struct results *results, enum results_depth depth)
{
    overview_measure(results);
    caveats_of_logs(results);
    step *const steps[] = {efficiency_replay,
                           depth == RESULTS_ALL ? measure_everything : measure_totals};
    side_by_side(results, steps, COUNT_OF(steps));
    links_free(results->run);
    efficiency_measure(results);
    caveats_of_figures(results);
    if (depth == RESULTS_TOTALS) {
        run_drop_events(results->run);
        return;
    }
    findings_draw(results);
    next_command_write(results);
    verdict_write(results);
}

static void list_metrics(struct results *results, const struct measured_kernel *kernel)
{
    for (int section = 0; section < SECTION_COUNT; section++)
        VEC_EACH (&kernel->sections[section].figures, figure) {
            const char *shown =
                results_format(results, "%s", kernel_figure_text(figure->value, figure->unit).text);
            VEC_PUSH(&results->kernel_metrics,
                     (struct kernel_metric){kernel->row, kernel->rank, kernel->name,
                                            kernel->sections[section].title, figure->label,
                                            figure->unit, figure->metric ? figure->metric : "",
                                            shown, figure->value});
        }
}

struct results *results_compute(struct timeline *timeline, const struct selection *selection,
                                enum results_depth depth)
{
    struct run *run = run_build(timeline, selection);
    if (!run)
        return NULL;
    struct results *results = memory_zeroed(1, sizeof *results);
    results->run = run;
    measure(results, depth);
    if (depth == RESULTS_ALL) {
        results->kernel_report =
            kernel_report_build(timeline, selection->ranks ? selection->ranks : "all");
        VEC_EACH (&results->kernel_report->measured, kernel)
            list_metrics(results, kernel);
    }
    if (!timeline_failed(timeline))
        return results;
    results_free(results);
    return NULL;
}

void results_free(struct results *results)
{
    if (!results)
        return;
    void *lists[] = {
        results->verdict.items,
        results->caveats.items,
        results->notes.items,
        results->conditions.items,
        results->findings.items,
        results->stuck.items,
        results->stuck_groups.items,
        results->ranks.items,
        results->time.items,
        results->calls.items,
        results->sites.items,
        results->cuda_calls.items,
        results->kernels.items,
        results->copies.items,
        results->ranges.items,
        results->wait_kinds.items,
        results->wait_sites.items,
        results->waits.items,
        results->path_by_rank.items,
        results->path_by_name.items,
        results->blame.items,
        results->devices.items,
        results->matrix.items,
        results->scopes.items,
        results->sizes.items,
        results->repeats.items,
        results->iterations.items,
        results->outliers.items,
        results->kernel_metrics.items,
        results->sampled_devices.items,
        results->sampled_kernels.items,
        results->memory.items,
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
    VEC_EACH (&results->texts, text)
        free(*text);
    VEC_FREE(&results->texts);
    map_free(&results->condition_values);
    if (results->kernel_report)
        kernel_report_free(results->kernel_report);
    run_free(results->run);
    free(results);
}

const char *results_keep(struct results *results, char *text)
{
    pool_lock();
    VEC_PUSH(&results->texts, text);
    pool_unlock();
    return text;
}

const char *results_format(struct results *results, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return results_keep(results, memory_checked(length < 0 ? NULL : text));
}

void results_caveat(struct results *results, const char *name, const char *text)
{
    VEC_PUSH(&results->caveats, (struct remark){name, text, ""});
}

const char *results_rank_list(struct results *results, const int *ranks, size_t count)
{
    size_t size = 12 * count + 16;
    char *text = memory_zeroed(size, 1);
    ranks_format(ranks, count, text, size);
    return results_keep(results, memory_resize(text, strlen(text) + 1, 1));
}

struct place results_place(const struct results *results, int64_t rank, struct period period)
{
    if (rank < 0)
        return (struct place){-1, results->overview.start_ns, results->overview.end_ns};
    return (struct place){rank, run_recorded_ns(results->run, rank, period.start_ns),
                          run_recorded_ns(results->run, rank, period.end_ns)};
}
