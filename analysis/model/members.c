#include "analysis/model/members.h"

struct rank_list members_of_comm(const struct run *run, int64_t comm)
{
    struct rank_list members = {0};
    bool *is_member = memory_zeroed(run->rank_count + 1, sizeof *is_member);
    int64_t first = timeline_value(run->timeline, COL_COMMS_FIRST, comm);
    int64_t size = min64(timeline_value(run->timeline, COL_COMMS_SIZE, comm), run->rank_count);
    for (int64_t i = 0; first >= 0 && i < size; i++) {
        int64_t rank = timeline_value(run->timeline, COL_MEMBERS_RANK, first + i);
        if (rank >= 0)
            is_member[rank] = true;
    }
    for (int rank = 0; rank < run->rank_count; rank++)
        if (is_member[rank])
            VEC_PUSH(&members, rank);
    free(is_member);
    return members;
}
