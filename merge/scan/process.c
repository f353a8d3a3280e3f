/* The handler for the process's own records: its pings, its count of lost events, its /neighbors,
 * and the names that it gave its threads and streams (/tracks). The catalog has read its
 * definitions already. */
#include "merge/scan/handler.h"

static void take_ping(struct scan *scan, const struct log_ping *ping)
{
    struct job *job = scan->job;
    int64_t peer =
        intern_find(&job->clocks, catalog_text(&job->catalog, scan_string(scan, ping->peer_clock)));
    if (peer != NONE && peer != scan->rank->clock)
        clock_add_ping(job_evidence(job), scan->rank->clock, (int)peer, ping);
}

static void take_source(struct scan *scan, const struct log_comm_source *logged)
{
    const struct group *group = definitions_group(scan->definitions, logged->comm);
    if (group && group->row != NONE)
        TAPE_PUSH(&scan->tables[TABLE_NEIGHBORS],
                  (struct neighbor_row){group->row, group_world_rank(group, logged->source)});
}

static void take(struct scan *scan, void *state, struct scan_stream *stream,
                 const struct log_record *record)
{
    struct rank_summary *summary = &scan->rank->summary;
    (void)state, (void)stream;
    if (record->kind == LOG_PING)
        take_ping(scan, &record->ping);
    else if (record->kind == LOG_COMM_SOURCE)
        take_source(scan, &record->comm_source);
    else if (record->kind == LOG_DROPPED)
        summary->dropped = amount_add(summary->dropped, amount_of(record->dropped.events));
}

static int compare_tracks(const void *a, const void *b)
{
    const struct track_row *first = a, *second = b;
    return first->stream != second->stream ? COMPARE(first->stream, second->stream)
                                           : COMPARE(first->thread, second->thread);
}

/* A thread without events has no number, and gets no row. */
static void add_tracks(struct scan *scan, void *state)
{
    (void)state;
    struct tape *tracks = &scan->tables[TABLE_TRACKS];
    const struct map *threads = &scan->definitions->thread_names,
                     *streams = &scan->definitions->stream_names;
    for (size_t i = 0; i < threads->capacity; i++) {
        const int64_t *number =
            threads->slots[i].used ? map_find(&scan->thread_numbers, threads->slots[i].key) : NULL;
        if (number && threads->slots[i].value)
            TAPE_PUSH(tracks, (struct track_row){*number, NONE, threads->slots[i].value});
    }
    for (size_t i = 0; i < streams->capacity; i++)
        if (streams->slots[i].used && streams->slots[i].value && streams->slots[i].key <= INT32_MAX)
            TAPE_PUSH(tracks, (struct track_row){NONE, (int64_t)streams->slots[i].key,
                                                 streams->slots[i].value});
    tape_sort(tracks, compare_tracks);
}

const struct handler process_handler = {CLASS_PROCESS, .take = take, .end = add_tracks};
