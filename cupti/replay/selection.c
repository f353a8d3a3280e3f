#include "cupti/replay/selection.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "counters/nearest.h"
#include "cupti/replay/pattern.h"
#include "cupti/replay/safety.h"
#include "cupti/warning.h"
#include "host/ranges.h"
#include "record/recorder.h"

enum { MOST_UNNAMED_KERNELS = 20 };
enum { MOST_AHEAD = 16 }; /* how early the trials for a numbered launch may begin */

static struct filter *names, *exclusions, *ranges, *ids;
static atomic_int kernels_admitted;

bool selection_start(void)
{
    const struct settings *settings = recorder_settings();
    if (settings->trace & TRACE_KOKKOS)
        ranges_keep_open();
    return pattern_parse_filters(settings->kernel_names, FILTER_NAME, &names) &&
           pattern_parse_filters(settings->exclude_kernels, FILTER_NAME, &exclusions) &&
           pattern_parse_filters(settings->nvtx_includes, FILTER_NAME, &ranges) &&
           pattern_parse_filters(settings->kernel_ids, FILTER_KERNEL_ID, &ids);
}

bool selection_is_by_name(void)
{
    return names || ids;
}

/* host/kokkos.c pushes each label in this domain. The innermost comes last. */
static bool find_label(const char *domain, const char *name, void *label)
{
    if (strcmp(domain, "kernel") == 0 && *name)
        *(const char **)label = name;
    return false;
}

struct kernel *selection_label(struct kernel *kernel)
{
    const char *label = NULL;
    ranges_visit_pushed(find_label, &label);
    return label && !safety_waits_for_peers(kernel) ? kernel_labelled(kernel, label) : kernel;
}

static bool any_names(const struct filter *filter, const struct kernel *kernel)
{
    while (filter && !pattern_matches_kernel(&filter->name, kernel))
        filter = filter->next;
    return filter != NULL;
}

static bool is_named(const struct kernel *kernel)
{
    return (!names || any_names(names, kernel)) && (!ids || any_names(ids, kernel)) &&
           !any_names(exclusions, kernel);
}

static bool is_chosen(struct kernel *kernel)
{
    enum kernel_choice choice = kernel->choice;
    if (choice != KERNEL_UNDECIDED)
        return choice == KERNEL_CHOSEN;
    bool named = is_named(kernel), waits = safety_waits_for_peers(kernel);
    bool is_first = atomic_compare_exchange_strong(
        &kernel->choice, &choice, named && !waits ? KERNEL_CHOSEN : KERNEL_PASSED_OVER);
    if (is_first && named && waits)
        recorder_note("%.200s is not measured: it waits for other ranks, and would hang under the "
                      "profiler",
                      kernel->qualified);
    return named && !waits;
}

static bool is_in_range(void)
{
    const struct filter *filter = ranges;
    while (filter && !pattern_matches_open_ranges(&filter->name))
        filter = filter->next;
    return !ranges || filter;
}

/* An `invocation` of 0 stands for any. */
static bool has_id(const struct kernel_launch *launch, int64_t invocation)
{
    for (const struct filter *id = ids; id; id = id->next)
        if ((!invocation || pattern_matches_number(&id->invocation, invocation)) &&
            pattern_matches_number(&id->context, launch->context_id) &&
            pattern_matches_number(&id->stream, launch_stream_id(launch)) &&
            pattern_matches_kernel(&id->name, launch->kernel))
            return true;
    return !ids;
}

/* For a kernel's first eligible launch. */
static bool takes_a_place(struct kernel *kernel)
{
    int place = ++kernels_admitted;
    if (selection_is_by_name() || place <= MOST_UNNAMED_KERNELS)
        return true;
    if (place == MOST_UNNAMED_KERNELS + 1)
        recorder_note("only the first %d kernels were measured; name others with -k",
                      MOST_UNNAMED_KERNELS);
    kernel->choice = KERNEL_PASSED_OVER;
    return false;
}

bool selection_admits(const struct kernel_launch *launch)
{
    const struct settings *settings = recorder_settings();
    struct kernel *kernel = launch->kernel;
    if (!is_chosen(kernel) || kernel->measurements_done >= settings->launch_count)
        return false;
    int64_t invocation = ++kernel->launches;
    if (!is_in_range() || !has_id(launch, 0))
        return false;
    for (int64_t ahead = 1; ids && ahead <= settings->replay_trials && ahead <= MOST_AHEAD; ahead++)
        if (has_id(launch, invocation + ahead))
            kernel->is_nearly_due = true;
    /* An invocation number says where a measurement begins. Its other passes follow it. */
    if (!has_id(launch, invocation))
        return true;
    int64_t eligible = ++kernel->eligible_launches;
    if (eligible == 1 && !takes_a_place(kernel))
        return false;
    if (eligible + settings->replay_trials > settings->launch_skip)
        kernel->is_nearly_due = true;
    if (eligible > settings->launch_skip)
        kernel->is_due = true;
    return true;
}

static void list_nearest(const struct pattern *pattern, char *list, size_t size)
{
    const char *wanted = pattern->expression ? strchr(pattern->text, ':') + 1 : pattern->text;
    struct nearest nearest = {.limit = NEAREST_MOST};
    for (const struct kernel *kernel = kernel_latest(); kernel; kernel = kernel->earlier)
        nearest_offer(&nearest, kernel->function, text_distance(kernel->function, wanted));
    snprintf(list, size, nearest.count ? "those that ran, nearest first:" : "none was launched");
    for (size_t i = 0; i < nearest.count; i++) {
        size_t length = strlen(list);
        snprintf(list + length, size - length, "%s %.150s", i ? "," : "", nearest.names[i]);
    }
}

static void explain_unmatched(const struct filter *filter)
{
    for (; filter; filter = filter->next) {
        const struct kernel *kernel = kernel_latest();
        while (kernel && !pattern_matches_kernel(&filter->name, kernel))
            kernel = kernel->earlier;
        if (kernel)
            continue;
        char list[1400];
        list_nearest(&filter->name, list, sizeof list);
        warning_share("no kernel matches '%.200s'; %s", filter->text, list);
    }
}

/* Writes why a kernel that the names select was not measured, or returns false. */
static bool find_excuse(const struct kernel *kernel, char *excuse, size_t size)
{
    const struct settings *settings = recorder_settings();
    if (safety_waits_for_peers(kernel))
        snprintf(excuse, size,
                 "it waits for other ranks, and would hang under the profiler; sample it with "
                 "--gpu-metrics");
    else if (!kernel->launches)
        snprintf(excuse, size,
                 "it ran only in CUDA graphs; launch it directly to measure it, or sample it with "
                 "--gpu-metrics");
    else if (!kernel->eligible_launches)
        snprintf(excuse, size, "none of its %" PRId64 " launches matches %s; %s",
                 (int64_t)kernel->launches, ranges ? "--nvtx-include" : "--kernel-id",
                 ranges && !(settings->trace & TRACE_NVTX) ? "add nvtx to --trace"
                                                           : "compare with the timeline");
    else if (kernel->eligible_launches <= settings->launch_skip)
        snprintf(excuse, size, "--launch-skip passes over all its %" PRId64 " launches; skip fewer",
                 (int64_t)kernel->eligible_launches);
    else if (trial_has_failed(&kernel->trial))
        snprintf(
            excuse, size,
            "it did not end while its host was held up, so it may be waiting for the host, and "
            "would hang under the profiler; sample it with --gpu-metrics");
    else if (kernel->trial.passed + kernel->trial.overruns >=
                 kernel->eligible_launches - settings->launch_skip &&
             !kernel->measurement && !kernel->measurements_done)
        snprintf(excuse, size,
                 "its few launches went to finding out whether it ends by itself; if you know "
                 "that it does, add --replay-trials 0");
    else
        return false;
    return true;
}

/* Kernels that nobody named get a note, unless there is no measurement at all to show. */
static void explain_kernels(void)
{
    bool any_due = false;
    for (const struct kernel *kernel = kernel_latest(); kernel; kernel = kernel->earlier)
        any_due |= kernel->eligible_launches > recorder_settings()->launch_skip &&
                   !trial_has_failed(&kernel->trial);

    int told = 0;
    char excuse[256];
    for (const struct kernel *kernel = kernel_latest(); kernel; kernel = kernel->earlier) {
        bool is_noted = kernel->choice == KERNEL_PASSED_OVER; /* or was never wanted */
        if ((is_noted && any_due) || kernel->has_labels || !is_named(kernel) ||
            !find_excuse(kernel, excuse, sizeof excuse) || ++told > MOST_UNNAMED_KERNELS)
            continue;
        if (told == 1 && (selection_is_by_name() || !any_due))
            warning_share("%.200s was not measured: %s", kernel->instance, excuse);
        else
            recorder_note("%.200s was not measured: %s", kernel->instance, excuse);
    }
}

void selection_explain(void)
{
    if (!device_contexts_made())
        return;
    explain_unmatched(names);
    explain_unmatched(ids);
    explain_kernels();
}
