/* The window runs from the last end of MPI_Init to the last entry into MPI_Finalize; for a run
 * that died, to the earliest end of a log; without MPI, over the GPU work. */
#include "analysis/model/stages.h"
#include "analysis/model/work.h"

/* MPI_Init and MPI_Finalize are among a rank's first and last few calls. */
enum { CALLS_LOOKED_AT = 4096 };

static const struct period nothing = {INT64_MAX, INT64_MIN};

static void widen(struct period *period, struct period other)
{
    period->start_ns = min64(period->start_ns, other.start_ns);
    period->end_ns = max64(period->end_ns, other.end_ns);
}

static int64_t ready_ns(const struct run *run, int64_t rank)
{
    struct rows rows = run->ranks[rank].mpi;
    for (int64_t row = rows.first; row < min64(rows.end, rows.first + CALLS_LOOKED_AT); row++)
        if (run_point(run, row)->role == CALL_INIT)
            return run_period(run, COL_MPI_START, row).end_ns;
    return run_log_period(run, rank).start_ns;
}

/* One that a second program's MPI_Init follows is not the rank's last. */
static int64_t find_finalize(const struct run *run, struct rows rows)
{
    for (int64_t row = rows.end - 1; row >= max64(rows.first, rows.end - CALLS_LOOKED_AT); row--) {
        enum call_role role = run_point(run, row)->role;
        if (role == CALL_FINALIZE || role == CALL_INIT)
            return role == CALL_FINALIZE ? row : -1;
    }
    return -1;
}

/* Without a call, a rank counts only if it died on its way into MPI. */
static bool bounds_window(const struct run *run, int64_t number)
{
    const struct rank_run *rank = &run->ranks[number];
    return rank->mpi.first < rank->mpi.end || (rank->died && coverage_lasts(run, number));
}

/* A log that could not be written further says nothing of the run's end. Its row of /windows limits
 * the figures, and so only while its rank is selected. */
static void choose_by_mpi(struct run *run)
{
    int64_t ready = INT64_MIN, last_entry = INT64_MIN, first_end = INT64_MAX, last_stop = INT64_MIN;
    for (int64_t number = 0; number < run->rank_count; number++) {
        const struct rank_run *rank = &run->ranks[number];
        if (!bounds_window(run, number))
            continue;
        ready = max64(ready, ready_ns(run, number));
        if (rank->log_stop && rank->finalize < 0) {
            last_stop = max64(last_stop, run_log_period(run, number).end_ns);
            continue;
        }
        first_end = min64(first_end, run_log_period(run, number).end_ns);
        int64_t entry =
            rank->finalize < 0 ? INT64_MAX : run_get(run, COL_MPI_START, rank->finalize);
        if (entry > last_entry) {
            last_entry = entry;
            run->last_finalize = number;
        }
    }
    run->window_kind =
        last_entry == INT64_MAX || last_stop > INT64_MIN ? WINDOW_UNFINISHED : WINDOW_MPI;
    run->window =
        (struct period){ready, last_entry == INT64_MAX ? first_end : max64(last_entry, last_stop)};
}

static void choose_without_mpi(struct run *run)
{
    struct period work = nothing, logs = nothing;
    for (int kind = WORK_KERNEL; kind <= WORK_COPY; kind++)
        for (int64_t row = 0; row < run->columns[work_columns[kind].start].count; row++)
            widen(&work, work_period(run, work_of(kind, row)));
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        if (run->ranks[rank].recorded)
            widen(&logs, run_log_period(run, rank));
    run->window_kind = work.start_ns <= work.end_ns ? WINDOW_GPU : WINDOW_LOGS;
    run->window = run->window_kind == WINDOW_GPU ? work : logs;
}

int window_choose(struct run *run, const struct selection *selection, struct period wanted)
{
    run->last_finalize = -1;
    for (int64_t rank = 0; rank < run->rank_count; rank++)
        run->ranks[rank].finalize = find_finalize(run, run->ranks[rank].mpi);
    if (run->mpi_points.count)
        choose_by_mpi(run);
    else
        choose_without_mpi(run);
    run->window.end_ns = max64(run->window.start_ns, run->window.end_ns);

    struct period whole = run->window;
    int64_t origin_ns = selection->from_window ? whole.start_ns : 0;
    if (selection->has_from)
        wanted.start_ns = max64(wanted.start_ns, origin_ns + selection->from_ns);
    if (selection->has_to)
        wanted.end_ns = min64(wanted.end_ns, origin_ns + selection->to_ns);
    if (selection->range && wanted.start_ns > wanted.end_ns)
        return fail(0, "--range %s lies outside --from and --to", selection->range);
    run->narrowed = wanted.start_ns > whole.start_ns || wanted.end_ns < whole.end_ns;
    if (run->narrowed && !period_overlap(wanted, whole.start_ns, whole.end_ns))
        return fail(0, "the selected time lies outside the run; choose from %.6fs to %.6fs",
                    (double)(whole.start_ns - origin_ns) / 1e9,
                    (double)(whole.end_ns - origin_ns) / 1e9);
    run->recorded_window = run->window =
        (struct period){max64(whole.start_ns, wanted.start_ns), min64(whole.end_ns, wanted.end_ns)};
    return 0;
}
