#include "analysis/model/polls.h"

struct poll_rows {
    const struct run *run;
    struct cursor idle, calls;
    struct packed work; /* the new column */
    struct rows cuda;   /* of the rank at hand */
};

/* A thread's runs of polls that overlap the one at `first`, as those of one loop do. */
static struct rows loop_at(const struct run *run, int64_t first, int64_t end, int64_t *end_ns)
{
    struct rows loop = {first, first + 1};
    *end_ns = run_period(run, COL_MPI_START, first).end_ns;
    for (; loop.end < end && run_get(run, COL_MPI_START, loop.end) < *end_ns &&
           run_get(run, COL_MPI_THREAD, loop.end) == run_get(run, COL_MPI_THREAD, first);
         loop.end++)
        *end_ns = max64(*end_ns, run_period(run, COL_MPI_START, loop.end).end_ns);
    return loop;
}

/* Where the rank did not measure its idle time, the mean gap still tells a spin. Each row gets an
 * equal share of the gaps. Returns the next row. */
static int64_t estimate_loop(struct poll_rows *rows, int64_t first, int64_t end)
{
    const struct run *run = rows->run;
    int64_t end_ns, gaps = -1;
    struct rows loop = loop_at(run, first, end, &end_ns);
    int64_t gaps_ns = end_ns - run_get(run, COL_MPI_START, first);
    for (int64_t row = first; row < loop.end; row++) {
        gaps += clamp64(cursor_at(&rows->calls, row), 1, INT32_MAX);
        gaps_ns -= run_get(run, COL_MPI_DURATION, row) - run_get(run, COL_MPI_BETWEEN, row);
    }
    bool spins = gaps_ns > 0 && gaps > 0 && gaps_ns / gaps <= POLLS_SHORT_GAP_NS;
    int64_t idle_ns = spins ? gaps_ns / (loop.end - first) : 0;
    for (int64_t row = first; row < loop.end; row++)
        packed_push(&rows->work, max64(0, run_get(run, COL_MPI_BETWEEN, row) - idle_ns));
    return loop.end;
}

/* A thread may sleep in a CUDA call between two of MPI's polls. It then waits for its GPU. */
static int64_t blocked_in_cuda_ns(const struct poll_rows *rows, int64_t row)
{
    const struct run *run = rows->run;
    struct period polls = run_period(run, COL_MPI_START, row);
    if (rows->cuda.first == rows->cuda.end)
        return 0;
    int64_t ns = 0, call = packed_last_below(&run->columns[COL_CUDA_START], rows->cuda.first,
                                             rows->cuda.end, polls.start_ns, rows->cuda.first);
    while (++call < rows->cuda.end && run_get(run, COL_CUDA_START, call) < polls.end_ns) {
        struct period period = run_period(run, COL_CUDA_START, call);
        if (run_get(run, COL_CUDA_BLOCKING, call) && run_get(run, COL_CUDA_CALLS, call) <= 1 &&
            run_get(run, COL_CUDA_MPI, call) < 0 &&
            run_get(run, COL_CUDA_THREAD, call) == run_get(run, COL_MPI_THREAD, row))
            ns += period_overlap(polls, period.start_ns, period.end_ns);
    }
    return ns;
}

static void keep_work_of_rank(struct poll_rows *rows, struct rows mpi)
{
    for (int64_t row = mpi.first; row < mpi.end;) {
        int64_t between_ns = run_get(rows->run, COL_MPI_BETWEEN, row);
        int64_t idle_ns = between_ns ? cursor_at(&rows->idle, row) : 0;
        if (idle_ns < 0) {
            row = estimate_loop(rows, row, mpi.end);
            continue;
        }
        int64_t least_ns = idle_ns ? min64(blocked_in_cuda_ns(rows, row), between_ns) : 0;
        packed_push(&rows->work, max64(least_ns, between_ns - idle_ns));
        row++;
    }
}

static void keep_work_in_mpi(struct run *run)
{
    struct poll_rows rows = {run, timeline_cursor(run->timeline, COL_MPI_IDLE),
                             timeline_cursor(run->timeline, COL_MPI_CALLS)};
    for (struct rank_run *rank = run->ranks; rank < run->ranks + run->rank_count; rank++) {
        rows.cuda = rank->cuda;
        keep_work_of_rank(&rows, (struct rows){rows.work.count, rank->mpi.end});
    }
    packed_replace(&run->columns[COL_MPI_BETWEEN], &rows.work);
    cursor_free(&rows.idle);
    cursor_free(&rows.calls);
}

/* A run of CUDA's queries is idle throughout or not at all, which `blocking` says. */
static void keep_work_in_cuda(struct run *run)
{
    struct packed work = {0};
    for (int64_t row = 0; row < run->columns[COL_CUDA_BETWEEN].count; row++)
        packed_push(&work,
                    run_get(run, COL_CUDA_BLOCKING, row) ? 0 : run_get(run, COL_CUDA_BETWEEN, row));
    packed_replace(&run->columns[COL_CUDA_BETWEEN], &work);
}

void polls_keep_work(struct run *run)
{
    if (!packed_is_zero(&run->columns[COL_MPI_BETWEEN]))
        keep_work_in_mpi(run);
    if (!packed_is_zero(&run->columns[COL_CUDA_BETWEEN]))
        keep_work_in_cuda(run);
}
