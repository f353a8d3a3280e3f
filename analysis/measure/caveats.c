/* Whatever limits what the report can say about the run. */
#include <inttypes.h>

#include "analysis/measure/measure.h"
#include "analysis/measure/totals.h"
#include "analysis/text/format.h"

enum { NOTABLE_GAP_SHARE = 10 };

static bool is_absent(const struct run *run, int64_t rank)
{
    return !run->ranks[rank].recorded;
}

static bool is_unfinished(const struct run *run, int64_t rank)
{
    return run->ranks[rank].died;
}

static bool has_losses(const struct run *run, int64_t rank)
{
    return !run->ranks[rank].log_stop && timeline_value(run->timeline, COL_RANKS_DROPPED, rank) > 0;
}

static bool was_delayed(const struct run *run, int64_t rank)
{
    return run->ranks[rank].delay_ns > 0;
}

static bool has_threads_overlap(const struct run *run, int64_t rank)
{
    return run->ranks[rank].selected && run->ranks[rank].threads_overlap;
}

/* The text follows "Rank 3" or "Ranks 0-3". Frees the list, and returns whether it had any. */
static bool say_of_ranks(struct results *results, const char *name, struct rank_list ranks,
                         const char *text)
{
    bool any = ranks.count;
    if (any) {
        const char *list = results_rank_list(results, ranks.items, ranks.count);
        text = results_format(results, "Rank%s %s %s", format_plural((int64_t)ranks.count),
                              format_brief(list).text, text);
        VEC_PUSH(&results->caveats, (struct remark){name, text, list});
    }
    VEC_FREE(&ranks);
    return any;
}

static bool add_caveat(struct results *results, const char *name,
                       bool (*applies)(const struct run *run, int64_t rank), const char *text)
{
    struct rank_list ranks = {0};
    for (int rank = 0; rank < results->run->rank_count; rank++)
        if (applies(results->run, rank))
            VEC_PUSH(&ranks, rank);
    return say_of_ranks(results, name, ranks, text);
}

/* One caveat for each cause. Returns whether there was any. */
static bool find_stops(struct results *results)
{
    enum { MOST_CAUSES = 8 };
    const struct run *run = results->run;
    struct map said = {0};
    for (int first = 0; first < run->rank_count && said.count < MOST_CAUSES; first++) {
        const char *cause = run->ranks[first].log_stop;
        if (!cause || (*map_at(&said, (uintptr_t)cause, 0))++)
            continue;
        struct rank_list ranks = {0};
        for (int rank = first; rank < run->rank_count; rank++)
            if (run->ranks[rank].log_stop == cause)
                VEC_PUSH(&ranks, rank);
        say_of_ranks(results, "partial", ranks,
                     results_format(results,
                                    "ran on unrecorded, and the log ends here: %s. Make room, or "
                                    "record less with --duration or --summary.",
                                    cause));
    }
    bool any = said.count;
    map_free(&said);
    return any;
}

static void find_gaps(struct results *results)
{
    const struct run *run = results->run;
    bool cut = run->window_kind == WINDOW_UNFINISHED;
    int64_t dropped = 0;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        dropped +=
            has_losses(run, rank) ? timeline_value(run->timeline, COL_RANKS_DROPPED, rank) : 0;
    bool stopped = find_stops(results);
    bool unfinished = add_caveat(
        results, "partial", is_unfinished,
        cut ? "did not finish (killed, crashed or still running), so the logs are incomplete. The "
              "figures stop where the first log ends."
            : "did not end normally (killed, crashed or still running), so the logs are "
              "incomplete.");
    if (cut && !unfinished && !stopped)
        results_caveat(results, "partial",
                       "Not every rank recorded an MPI_Finalize. The "
                       "figures stop where the first log ends.");
    add_caveat(results, "partial", is_absent,
               "left no log. The figures cover the others, and "
               "waiting for an absent rank counts as plain MPI time.");
    add_caveat(results, "partial", has_losses,
               results_format(results,
                              "lost %" PRId64 " event%s, so some counts and waits are too low.",
                              dropped, format_plural(dropped)));
    results->overview.partial = results->caveats.count > 0;
}

/* The cause is in a note. Where ranks stopped at different times, the earliest is given. */
static void find_gpu_gaps(struct results *results)
{
    struct rank_list absent = {0}, stopped = {0};
    int64_t until_ns = results->run->window.end_ns;
    for (int rank = 0; rank < results->run->rank_count; rank++) {
        const char *tracing = results_condition(results, "gpu_tracing", rank);
        if (*tracing && results->run->ranks[rank].selected) {
            bool has_stopped = strcmp(tracing, "stopped") == 0;
            VEC_PUSH(has_stopped ? &stopped : &absent, rank);
            until_ns = min64(until_ns, devices_traced_until_ns(results, rank));
        }
    }
    say_of_ranks(results, "gpu_gap", absent,
                 "recorded no GPU work; the notes say why. Waiting for the GPU counts as the "
                 "host's own time.");
    say_of_ranks(
        results, "gpu_gap", stopped,
        results_format(results,
                       "stopped recording GPU work %s into the run; the notes say why. The "
                       "GPU's figures cover the time before that. Later waiting for the "
                       "GPU counts as the host's own time.",
                       format_time(until_ns - results->run->window.start_ns).text));
}

static void find_delays(struct results *results)
{
    const struct overview *overview = &results->overview;
    int64_t removed_ns = coverage_common_ns(results->run) - overview->time_ns;
    add_caveat(results, "profiler", was_delayed,
               results_format(results,
                              "lost time to mpiprof itself, which made the run %s longer. Every "
                              "figure here is from a replay without that delay.",
                              removed_ns ? format_time(removed_ns).text : "no"));
}

void caveats_of_logs(struct results *results)
{
    find_gaps(results);
    find_gpu_gaps(results);
    totals_describe(results);
    find_delays(results);
}

static void qualify_neighbors(struct results *results)
{
    bool any = false;
    VEC_EACH (&results->run->points, point)
        any |= point->role == CALL_NEIGHBOR;
    if (any && results->run->rank_count > 2)
        results_caveat(
            results, "neighbors",
            "Waits in neighbourhood collectives are estimates: each is put down "
            "to the last member to enter before it returned, which may be no neighbour.");
}

static void qualify_hang(struct results *results)
{
    const struct overview *overview = &results->overview;
    struct timeline *timeline = results->run->timeline;
    if (overview->hung_at_ns < 0 || overview->hung_at_ns >= overview->end_ns)
        return;
    bool in_mpi = timeline_rows(timeline, TABLE_PENDING), in_cuda = false;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_CUDA_PENDING); row++)
        in_cuda |= timeline_value(timeline, COL_CUDA_PENDING_CUDA, row) >= 0;
    if (in_mpi)
        results_caveat(results, "unreturned",
                       "An MPI call that never returned counts as MPI time, but its wait for a "
                       "rank that never came is missing from the waits and the blame.");
    if (in_cuda)
        results_caveat(results, "unreturned_cuda",
                       "A CUDA call that never returned counts as the host's own time, "
                       "since GPU work that never ends leaves no record.");
}

static void qualify_range(struct results *results)
{
    int64_t time_ns = results->overview.time_ns, inside_ns = 0;
    VEC_EACH (&results->ranges, range)
        if ((uint32_t)range->key == results->run->range.name)
            inside_ns += range->spread.max_ns;
    if (inside_ns && time_ns - inside_ns > time_ns / NOTABLE_GAP_SHARE)
        results_caveat(results, "range",
                       results_format(results,
                                      "The chosen range fills at most %s of this time on any rank. "
                                      "The figures include what ran between its instances.",
                                      format_percent((double)inside_ns / (double)time_ns).text));
}

static void qualify_nccl(struct results *results)
{
    const struct overview *overview = &results->overview;
    if (overview->nccl_unmatched)
        results_caveat(results, "nccl",
                       results_format(results,
                                      "%" PRId64 " of %" PRId64
                                      " NCCL kernels have no known partner, so their waiting "
                                      "counts as transfer and is blamed on no rank. If no "
                                      "note says why, the partner was not "
                                      "recorded, or made a different call.",
                                      overview->nccl_unmatched, overview->nccl_kernels));
}

void caveats_of_figures(struct results *results)
{
    results->overview.threads_overlap = add_caveat(
        results, "threads", has_threads_overlap,
        "had several threads in MPI at once. A rank counts as in MPI while any thread is, so one "
        "that only listens makes the efficiencies too low, and may mislead the path and the "
        "blame.");
    qualify_neighbors(results);
    qualify_nccl(results);
    qualify_hang(results);
    qualify_range(results);
}
