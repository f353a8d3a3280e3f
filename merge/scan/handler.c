#include "merge/scan/handler.h"

/* How far outside its log's clock readings an event may lie and still be believed. */
#define EARLY_LIMIT_NS INT64_C(10000000000)
#define LATE_LIMIT_NS INT64_C(600000000000)

/* A run of polls is written once a second while it lasts. One that is older has ended. */
#define POLLING_GRACE_NS INT64_C(2500000000)

void scan_stream_open(struct scan_stream *stream, struct scan *scan, size_t index)
{
    const struct log_file *file = &scan->rank->source->file;
    const struct log_stream *logged = &file->streams.items[index];
    const int64_t *tid = map_find(&scan->definitions->tids, logged->id);
    *stream = (struct scan_stream){scan, index, tid ? *tid : -(int64_t)logged->id, NONE};
    reader_start(&stream->cursor, file, logged);
}

void scan_stream_close(struct scan_stream *stream)
{
    stream->scan->unknown_records += stream->cursor.unknown_records;
    reader_stop(&stream->cursor);
}

void scan_stream_hand_on(struct scan_stream *stream)
{
    struct scan *scan = stream->scan;
    const struct log_shape *shape = &log_shapes[stream->record.kind];
    if (shape->traits & IS_TIMED)
        stream->handed_ticks = stream->record.ticks;
    for (struct running_handler *it = scan->handlers_of[shape->record_class]; it; it = it->next)
        if (it->handler->take)
            it->handler->take(scan, it->state, stream, &stream->record);
}

void scan_stream_hand_on_gap(struct scan_stream *stream)
{
    struct scan *scan = stream->scan;
    for (enum log_class record_class = 0; record_class < CLASS_COUNT; record_class++)
        for (struct running_handler *it = scan->handlers_of[record_class]; it; it = it->next)
            if (it->handler->take_gap)
                it->handler->take_gap(scan, it->state, stream);
}

/* CUPTI gives zeros, or an end before the start, for work that it could not time. */
bool scan_place_gpu_event(struct scan *scan, int64_t ticks, int64_t duration, int64_t *start_ns,
                          int64_t *end_ns)
{
    *start_ns = timebase_ns(&scan->timebase, ticks);
    *end_ns = max64(timebase_end_ns(&scan->timebase, ticks, duration), *start_ns);
    if (ticks <= 0 || duration < 0 || *start_ns < scan->clock_first_ns - EARLY_LIMIT_NS ||
        *end_ns > scan->clock_last_ns + LATE_LIMIT_NS) {
        scan->untimed++;
        return false;
    }
    return true;
}

bool scan_still_polled(const struct scan *scan, int64_t end_ns)
{
    const struct log_coverage *coverage = &scan->coverage;
    bool ends_in_detail =
        !coverage->is_summed && (!coverage->is_limited || coverage_is_open(coverage));
    return !scan->rank->summary.complete && !scan->end_is_lost && ends_in_detail &&
           scan->rank->summary.last_ns - end_ns < POLLING_GRACE_NS;
}
