#include "record/filter/work.h"

#include "record/filter/totals.h"
#include "record/filter/window.h"

static struct total_key key_of(const struct log_record *record)
{
    switch (record->kind) {
    case LOG_CUDA_CALL:
        return (struct total_key){TOTAL_CUDA_CALL, record->cuda_call.name};
    case LOG_CUDA_POLLS:
        return (struct total_key){TOTAL_CUDA_CALL, record->cuda_polls.name};
    case LOG_KERNEL:
        return (struct total_key){TOTAL_KERNEL, record->kernel.name};
    case LOG_MEMCPY:
        return (struct total_key){TOTAL_MEMCPY, record->memcpy.kind, record->memcpy.host_memory};
    case LOG_RANGE:
        return (struct total_key){TOTAL_RANGE, record->range.name, record->range.source};
    case LOG_THREAD_RANGE:
        return (struct total_key){TOTAL_RANGE, record->thread_range.name,
                                  record->thread_range.source};
    default:
        return (struct total_key){TOTAL_NONE};
    }
}

/* Each kind that lasts has its duration as its first field. */
int64_t work_end_ticks(const struct log_record *record)
{
    bool lasts = key_of(record).kind || record->kind == LOG_GPU_COUNTERS ||
                 record->kind == LOG_CUDA_ORDERING;
    return record->ticks + (lasts ? record->fields[0] : 0);
}

void work_take(struct lane *lane)
{
    const struct log_record *record = &lane->record;
    int64_t end_ticks = work_end_ticks(record);
    bool was_measured = record->kind == LOG_KERNEL && record->kernel.measurement;
    /* What is in use during a window was mostly allocated before it. */
    bool matters = record->kind == LOG_CUDA_MEMORY || window_meets(record->ticks, end_ticks);
    if (was_measured || (!totals_are_on() && matters))
        lane_keep_record(lane);
    else if (totals_are_on() && record->kind == LOG_CUDA_POLLS && matters)
        totals_add(key_of(record), record->cuda_polls.calls, record->cuda_polls.inside, 0);
    else if (totals_are_on() && key_of(record).kind)
        totals_add_event(key_of(record), record->ticks, end_ticks,
                         record->kind == LOG_MEMCPY ? record->memcpy.bytes : 0);
}
