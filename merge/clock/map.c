/* Making, freeing and reading clocks' maps. */
#include "merge/clock/problem.h"

struct clock_map clock_map_covering(struct clock_span span, int64_t shift, int64_t most_segments)
{
    struct clock_map map = {.shift = shift};
    span.first_ns = min64(span.first_ns, span.last_ns);
    while ((span.last_ns - span.first_ns) >> map.shift > most_segments)
        map.shift++;
    map.first_ns = span.first_ns >> map.shift << map.shift;
    map.segments = ((span.last_ns - map.first_ns) >> map.shift) + 1;
    map.offset_ns = memory_zeroed((size_t)map.segments + 1, sizeof *map.offset_ns);
    map.error_ns = memory_zeroed((size_t)map.segments, sizeof *map.error_ns);
    return map;
}

void clock_maps_free(struct clock_map *maps, size_t count)
{
    for (size_t clock = 0; clock < count; clock++) {
        free(maps[clock].offset_ns);
        free(maps[clock].error_ns);
    }
    free(maps);
}

int64_t clock_error(const struct clock_map *map, int64_t first_ns, int64_t last_ns)
{
    int64_t error_ns = 0, last = segment_at(map, last_ns);
    for (int64_t segment = min64(segment_at(map, first_ns), last); segment <= last; segment++) {
        if (map->error_ns[segment] < 0)
            return -1;
        error_ns = max64(error_ns, map->error_ns[segment]);
    }
    return error_ns;
}
