#include "merge/input/catalog.h"

char *catalog_name_memory(const char *kind, int rank)
{
    return memory_format("%s_memory_bytes (rank %d)", kind, rank);
}

void catalog_free(struct catalog *catalog)
{
    intern_free(&catalog->strings);
    comms_free(&catalog->comms);
    sites_free(&catalog->sites);
    VEC_FREE(&catalog->functions);
    VEC_FREE(&catalog->devices);
    VEC_FREE(&catalog->conditions);
    map_free(&catalog->function_by_name);
    map_free(&catalog->device_by_uuid);
    map_free(&catalog->nccl_labels);
}

void definitions_free(struct definitions *definitions)
{
    VEC_EACH (&definitions->groups, group)
        VEC_FREE(&group->runs);
    VEC_FREE(&definitions->groups);
    VEC_FREE(&definitions->points);
    map_free(&definitions->strings);
    map_free(&definitions->devices);
    map_free(&definitions->point_ids);
    map_free(&definitions->group_ids);
    map_free(&definitions->tids);
    map_free(&definitions->thread_names);
    map_free(&definitions->stream_names);
    map_free(&definitions->nccl_ranks);
}
