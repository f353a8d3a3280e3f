#include "analysis/measure/bursts.h"

#include "analysis/measure/transfer_sizes.h"

void burst_end(struct burst *burst)
{
    int64_t earlier_count = burst->earlier_count;
    if (burst->sum && burst->packets && burst->count >= LEAST_PACKED * burst->packets) {
        double cost = (double)burst->count + (double)burst->bytes / SMALL_TRANSFER_BYTES;
        burst->sum->count += burst->count;
        burst->sum->packets += burst->packets;
        burst->sum->saved_ns +=
            (int64_t)((double)burst->ns * (double)(burst->count - burst->packets) / cost);
        burst->sum->between_ns += burst->between_ns;
        if (burst->is_one_way || burst->count == earlier_count)
            burst->sum->certain += burst->count;
        earlier_count = burst->count;
    }
    *burst = (struct burst){.number = burst->number + 1,
                            .earlier_count = earlier_count,
                            .is_one_way = true,
                            .last_by_peer = burst->last_by_peer};
}

void burst_add_call(struct burst *burst, struct packable *sum, int64_t key,
                    const struct call_cost *cost, bool only_receives)
{
    int64_t gap_ns = max64(0, cost->period.start_ns - burst->end_ns);
    int64_t library_ns = cost->kind == CALL_FILE ? IO_LIBRARY_GAP_NS : LIBRARY_GAP_NS;
    if (sum != burst->sum || key != burst->key ||
        (gap_ns > library_ns &&
         (cost->kind == CALL_FILE || gap_ns > library_ns + burst->ns / max64(1, burst->count)))) {
        burst_end(burst);
        gap_ns = 0;
    }
    burst->sum = sum;
    burst->key = key;
    burst->is_one_way &= only_receives;
    burst->ns += cost->own_ns;
    burst->between_ns += gap_ns;
    burst->end_ns = cost->period.end_ns;
}

void burst_add_transfer(struct burst *burst, int64_t peer, int64_t bytes)
{
    int64_t *last = map_at(&burst->last_by_peer, peer, -1);
    burst->packets += *last != burst->number;
    *last = burst->number;
    burst->count++;
    burst->bytes += bytes;
}

void burst_free(struct burst *burst)
{
    map_free(&burst->last_by_peer);
}
