#include "analysis/model/work_awaited.h"

#include "analysis/model/threads.h"

int64_t work_awaited(const struct run *run, const struct rank_run *rank, int64_t cuda_row)
{
    if (!run_get(run, COL_CUDA_BLOCKING, cuda_row) || run_get(run, COL_CUDA_MPI, cuda_row) >= 0 ||
        !threads_call_holds(rank, (struct call_ref){COL_CUDA_START, cuda_row}))
        return -1;
    return work_later_of(run, rank, run_get(run, COL_CUDA_WAITED_KERNEL, cuda_row),
                         run_get(run, COL_CUDA_WAITED_MEMCPY, cuda_row));
}
