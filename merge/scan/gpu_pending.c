/* The CUDA calls that threads were in when their log ended, and the rank's last launch. */
#include "merge/scan/gpu.h"
#include "merge/scan/pending.h"

/* A call that never returned has no record of CUPTI's, and so no correlation id. */
enum { NEVER_RETURNED = NONE, LEAST_POLLING_NS = 1000000000 };

void gpu_take_stuck(struct scan *scan, int64_t ticks, const struct log_cuda_stuck *call)
{
    int64_t count = (int64_t)scan->stuck_calls.count;
    int64_t place = *map_at(&scan->stuck_places, (uint64_t)call->tid, count);
    if (place == count)
        VEC_PUSH(&scan->stuck_calls, (struct stuck_call){ticks, *call});
    struct stuck_call *latest = &scan->stuck_calls.items[place];
    if (ticks > latest->ticks || (ticks == latest->ticks && !call->name))
        *latest = (struct stuck_call){ticks, *call};
}

void gpu_add_stuck(struct scan *scan)
{
    bool ran_on = scan->rank->source->facts.stop; /* so the call may well have returned */
    VEC_EACH (&scan->stuck_calls, call) {
        int64_t start_ns, end_ns;
        if (ran_on || !call->logged.name || !gpu_place(scan, call->ticks, 0, &start_ns, &end_ns))
            continue;
        struct cuda_row row = gpu_call(scan, call->logged.tid, call->logged.name, NEVER_RETURNED);
        scan_cover(scan, start_ns, start_ns);
        row.start_ns = start_ns;
        row.end_ns = scan->rank->summary.last_ns;
        row.blocking = BLOCKS_ON_OWN;
        TAPE_PUSH(&scan->tables[TABLE_CUDA], row);
        scan->is_stuck_in_cuda = true;
    }
    VEC_FREE(&scan->stuck_calls);
    map_free(&scan->stuck_places);
}

/* Libraries keep threads that poll now and then, all through a healthy run. */
static bool was_polling(const struct scan *scan, const struct cuda_row *last)
{
    return last->calls > 1 && (last->blocking || last->thread == 0) &&
           last->end_ns - last->start_ns >= LEAST_POLLING_NS &&
           pending_still_polled(scan, last->end_ns);
}

void gpu_find_pending(struct scan *scan)
{
    struct tape *calls = &scan->tables[TABLE_CUDA], *pending = &scan->tables[TABLE_CUDA_PENDING];
    if ((scan->rank->summary.complete || scan->rank->source->facts.stop) && !scan->is_stuck_in_cuda)
        return;
    bool *has_later_call = memory_zeroed(scan->thread_numbers.count, sizeof(bool));
    for (int64_t row = calls->count - 1; row >= 0; row--) {
        const struct cuda_row *call = tape_get(calls, row);
        if (call->correlation == NEVER_RETURNED ||
            (!has_later_call[call->thread] && was_polling(scan, call)))
            TAPE_PUSH(pending, (struct cuda_pending_row){row, scan->last_launch});
        has_later_call[call->thread] = true;
    }
    free(has_later_call);
    if (!pending->count && scan->last_launch)
        TAPE_PUSH(pending, (struct cuda_pending_row){NONE, scan->last_launch});
}
