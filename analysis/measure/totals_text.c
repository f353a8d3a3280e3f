/* What the report says of a run that was recorded in part, or as totals. */
#include "analysis/measure/totals.h"
#include "analysis/text/format.h"
#include "base/nccl.h"

static const struct period always = {-2 * TIMELINE_MAX_NS, 2 * TIMELINE_MAX_NS};

static void say(struct results *results, const char *text, const char *ranks)
{
    VEC_PUSH(&results->caveats, (struct remark){"coverage", text, ranks});
}

static int64_t mean_covered_ns(const struct run *run, struct period period)
{
    int64_t ns = 0;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].selected)
            ns += max64(0, coverage_within(run, rank, period));
    return ns / run->selected_count;
}

static void say_unopened(struct results *results)
{
    const struct run *run = results->run;
    struct rank_list ranks = {0};
    for (int rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].recorded && !run->ranks[rank].log_stop &&
            !run->coverage.ranks[rank].all.count)
            VEC_PUSH(&ranks, rank);
    if (ranks.count) {
        const char *list = results_rank_list(results, ranks.items, ranks.count);
        say(results,
            results_format(results, "The window never opened on rank%s %s, so no figure covers %s.",
                           format_plural((int64_t)ranks.count), format_brief(list).text,
                           ranks.count == 1 ? "it" : "them"),
            list);
    }
    VEC_FREE(&ranks);
}

/* Kokkos's and NCCL's calls label a launch, and a total does not know its launches. */
static bool lacks_labels(const struct run *run)
{
    bool has_kernels = false, has_labellers = false;
    for (int64_t row = 0; row < timeline_rows(run->timeline, TABLE_TOTALS); row++) {
        const char *table = timeline_text(run->timeline, COL_TOTALS_TABLE, row);
        const char *name = timeline_text(run->timeline, COL_TOTALS_NAME, row);
        bool is_kernel = !strcmp(table, schema_tables[TABLE_KERNELS]);
        has_kernels |= is_kernel;
        has_labellers |=
            is_kernel ? nccl_is_kernel(name)
                      : !strcmp(timeline_text(run->timeline, COL_TOTALS_DETAIL, row), "kokkos");
    }
    return has_kernels && has_labellers;
}

static void say_what_totals_lack(struct results *results)
{
    if (results->run->coverage.uses_totals && lacks_labels(results->run))
        results_caveat(results, "unlabelled",
                       "In the totals, kernels go by their functions, not by Kokkos's labels or "
                       "NCCL's calls.");
    if (*results_condition(results, "cuda_memory_usage", -1))
        results_caveat(results, "memory", "Memory is not recorded while only totals are kept.");
}

static const char *describe_totals(struct results *results)
{
    const struct overview *overview = &results->overview;
    if (!results->run->coverage.uses_totals)
        return "Some events were kept only as totals, which cannot follow a selection of time and "
               "are left out.";
    const char *rest = "Waits, messages, efficiencies and findings need the events themselves.";
    if (overview->time_ns > 0)
        rest = results_format(results,
                              "All else covers only the %s in which every rank still kept its "
                              "events.",
                              format_time(overview->time_ns).text);
    return results_format(results,
                          "The counts, bytes and times of calls, sites, kernels, copies and ranges "
                          "are totals over all the %s that a rank recorded. %s",
                          format_time(overview->totals_ns).text, rest);
}

void totals_describe(struct results *results)
{
    const struct coverage *coverage = &results->run->coverage;
    struct overview *overview = &results->overview;
    overview->windows = 1;
    if (!coverage->is_partial)
        return;
    overview->windows = (int64_t)coverage->common.count;
    overview->totals_ns = coverage->uses_totals ? mean_covered_ns(results->run, always) : 0;
    if (coverage->has_totals)
        say(results, describe_totals(results), "");
    else if (overview->windows)
        say(results,
            results_format(results,
                           "Part of the run was recorded. Times cover the %s in which all ranks "
                           "recorded at once%s.",
                           format_time(overview->time_ns).text,
                           coverage->by_own_windows ? "; counts cover each rank's own windows"
                                                    : ""),
            "");
    if (coverage->has_totals)
        say_what_totals_lack(results);
    say_unopened(results);
}

int64_t totals_run_ns(const struct results *results)
{
    const struct run *run = results->run;
    return run->coverage.uses_totals ? mean_covered_ns(run, run->coverage.whole)
                                     : results->overview.time_ns;
}

const char *totals_verdict(struct results *results)
{
    const struct run *run = results->run;
    for (int64_t rank = 0; rank < run->rank_count && !run->coverage.uses_totals; rank++)
        if (run->ranks[rank].selected && run->ranks[rank].log_stop)
            return "There is no time that all these ranks' logs hold, since some end early; choose "
                   "other ranks with --ranks.";
    if (!mean_covered_ns(run, always))
        return "There is no time to analyse: the window never opened.";
    if (run->coverage.by_own_windows && !mean_covered_ns(run, run->coverage.whole))
        return "There is no time to analyse: all that was recorded lies in the start-up or the "
               "shutdown, such as MPI_Init. Choose a longer --duration, or another --delay.";
    if (!run->coverage.uses_totals)
        return "There is no time in which all these ranks kept their events; choose fewer with "
               "--ranks, or another time.";
    int64_t mpi_ns = 0, kernel_ns = 0, whole_ns = totals_run_ns(results);
    VEC_EACH (&results->calls, call)
        mpi_ns += call->spread.mean_ns;
    VEC_EACH (&results->kernels, kernel)
        kernel_ns += kernel->spread.mean_ns;
    if (!results->calls.count)
        return results_format(results,
                              "No MPI call was recorded. On average a rank's kernels add up to %s.",
                              format_time(kernel_ns).text);
    const char *kernels = !kernel_ns ? ""
                                     : results_format(results, " Its kernels add up to %s.",
                                                      format_time(kernel_ns).text);
    return results_format(results,
                          "On average a rank's MPI calls add up to %s, %s of the %s that it "
                          "recorded after MPI_Init.%s",
                          format_time(mpi_ns).text,
                          format_percent(ratio_of((double)mpi_ns, (double)whole_ns)).text,
                          format_time(whole_ns).text, kernels);
}
