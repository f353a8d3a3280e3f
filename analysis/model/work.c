#include "analysis/model/work.h"

int64_t work_launch(const struct run *run, const struct rank_run *rank, int64_t work)
{
    int64_t row = WORK_GET(run, work, launch);
    return rows_hold(rank->cuda, row) ? row : -1;
}

int64_t work_later_of(const struct run *run, const struct rank_run *rank, int64_t kernel_row,
                      int64_t copy_row)
{
    int64_t kernel =
        rows_hold(rank->work[WORK_KERNEL], kernel_row) ? work_of(WORK_KERNEL, kernel_row) : -1;
    int64_t copy = rows_hold(rank->work[WORK_COPY], copy_row) ? work_of(WORK_COPY, copy_row) : -1;
    if (kernel < 0 || copy < 0)
        return max64(kernel, copy);
    return work_period(run, kernel).end_ns > work_period(run, copy).end_ns ? kernel : copy;
}

static bool comes_before(const struct run *run, int64_t a, int64_t b)
{
    if (work_kind(a) == work_kind(b))
        return a < b && WORK_GET(run, a, start) <= WORK_GET(run, b, start);
    return WORK_GET(run, a, start) < WORK_GET(run, b, start) + (work_kind(a) == WORK_KERNEL);
}

int64_t work_after(const struct run *run, const struct rank_run *rank, int64_t work)
{
    int64_t after = work_later_of(run, rank, WORK_GET(run, work, after_kernel),
                                  WORK_GET(run, work, after_copy));
    return after >= 0 && comes_before(run, after, work) ? after : -1;
}

bool work_is_mpis(const struct run *run, const struct rank_run *rank, int64_t work)
{
    int64_t launch = work_launch(run, rank, work);
    return launch >= 0 && run_get(run, COL_CUDA_MPI, launch) >= 0;
}

bool work_communicates(const struct run *run, const struct rank_run *rank, int64_t work)
{
    return work_is_nccl(run, work) || work_is_mpis(run, rank, work);
}

int64_t work_next(const struct run *run, struct rows left[WORK_KINDS])
{
    bool kernels = left[WORK_KERNEL].first < left[WORK_KERNEL].end;
    bool copies = left[WORK_COPY].first < left[WORK_COPY].end;
    if (!kernels && !copies)
        return -1;
    enum work_kind kind = kernels ? WORK_KERNEL : WORK_COPY;
    if (kernels && copies &&
        comes_before(run, work_of(WORK_COPY, left[WORK_COPY].first),
                     work_of(WORK_KERNEL, left[WORK_KERNEL].first)))
        kind = WORK_COPY;
    return work_of(kind, left[kind].first++);
}
