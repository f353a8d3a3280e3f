#include "analysis/export/tracks.h"

#include <inttypes.h>

struct track_walk {
    const struct export_part *part;
    const struct track_visitor *visitor;
    int64_t rank;
    VEC(struct track *) tracks;
    struct map by_place;
    struct rows left[EVENT_KINDS];
    struct event next[EVENT_KINDS]; /* the first of those */
};

static const char *given_name(const struct track_walk *walk, const struct event *event)
{
    struct timeline *timeline = walk->part->timeline;
    enum column place = event_on_gpu(event->kind) ? COL_TRACKS_STREAM : COL_TRACKS_THREAD;
    int64_t row = timeline_first_row(timeline, COL_TRACKS_RANK, walk->rank);
    for (; event->place >= 0 && timeline_value(timeline, COL_TRACKS_RANK, row) == walk->rank; row++)
        if (timeline_value(timeline, place, row) == event->place)
            return timeline_text(timeline, COL_TRACKS_NAME, row);
    return "";
}

static struct track *add_track(struct track_walk *walk, const struct event *event, int level)
{
    struct track *track = memory_zeroed(1, sizeof *track);
    *track = (struct track){.rank = walk->rank,
                            .number = walk->tracks.count,
                            .on_gpu = event_on_gpu(event->kind),
                            .place = event->place,
                            .device = event->device,
                            .given_name = given_name(walk, event),
                            .level = level};
    VEC_PUSH(&walk->tracks, track);
    walk->visitor->begin(walk->visitor->context, track);
    return track;
}

static struct track *first_track(struct track_walk *walk, const struct event *event)
{
    uint64_t device = event_on_gpu(event->kind) ? event->device + 2 : 0;
    size_t number =
        *map_at(&walk->by_place, device << 32 | (uint32_t)event->place, walk->tracks.count);
    return number < walk->tracks.count ? walk->tracks.items[number] : add_track(walk, event, 0);
}

static void leave_until(struct track_walk *walk, struct track *track, int64_t ns)
{
    while (track->open.count && track->open.items[track->open.count - 1].end_ns <= ns) {
        track->open.count--;
        if (walk->visitor->leave)
            walk->visitor->leave(walk->visitor->context, track,
                                 &track->open.items[track->open.count]);
    }
}

static bool fits(const struct track *track, const struct event *event)
{
    if (!track->open.count)
        return true;
    if (track->on_gpu || track->open.items[track->open.count - 1].end_ns < event->end_ns)
        return false;
    for (size_t i = 0; event->kind == EVENT_MPI && i < track->open.count; i++)
        if (track->open.items[i].kind == EVENT_MPI)
            return false;
    return true;
}

static void place(struct track_walk *walk, const struct event *event)
{
    struct track *track = first_track(walk, event);
    leave_until(walk, track, event->start_ns);
    while (!fits(track, event)) {
        if (!track->further)
            track->further = add_track(walk, event, track->level + 1);
        track = track->further;
        leave_until(walk, track, event->start_ns);
    }
    VEC_PUSH(&track->open, *event);
    walk->visitor->enter(walk->visitor->context, track, event);
}

static void look_ahead(struct track_walk *walk, enum event_kind kind)
{
    struct rows *left = &walk->left[kind];
    while (left->first < left->end && !part_holds(walk->part, kind, walk->rank, left->first))
        left->first++;
    if (left->first < left->end)
        walk->next[kind] = event_at(walk->part->timeline, kind, left->first);
}

static bool precedes(const struct event *a, const struct event *b)
{
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->end_ns > b->end_ns;
}

static bool take_next(struct track_walk *walk, struct event *event)
{
    const struct event *first = NULL;
    for (int kind = 0; kind < EVENT_KINDS; kind++)
        if (walk->left[kind].first < walk->left[kind].end &&
            (!first || precedes(&walk->next[kind], first)))
            first = &walk->next[kind];
    if (!first)
        return false;
    *event = *first;
    walk->left[event->kind].first++;
    look_ahead(walk, event->kind);
    return true;
}

static void finish(struct track_walk *walk)
{
    VEC_EACH (&walk->tracks, track) {
        leave_until(walk, *track, INT64_MAX);
        if (walk->visitor->end)
            walk->visitor->end(walk->visitor->context, *track);
        VEC_FREE(&(*track)->open);
        free(*track);
    }
    VEC_FREE(&walk->tracks);
    map_free(&walk->by_place);
}

void tracks_walk(const struct export_part *part, int64_t rank, const struct track_visitor *visitor)
{
    struct track_walk walk = {.part = part, .visitor = visitor, .rank = rank};
    first_track(&walk, &(struct event){.kind = EVENT_MPI, .device = -1});
    for (int kind = 0; kind < EVENT_KINDS && part->ranks[rank]; kind++) {
        walk.left[kind] = event_rows(part->timeline, kind, rank);
        look_ahead(&walk, kind);
    }
    int64_t now_ns = part->earliest_ns;
    for (struct event event; take_next(&walk, &event);) {
        /* Only a damaged timeline is out of order. */
        now_ns = event.start_ns = max64(event.start_ns, now_ns);
        event.end_ns = max64(event.end_ns, now_ns);
        place(&walk, &event);
    }
    finish(&walk);
}

char *track_name(const struct track *track)
{
    const char *given = track->given_name, *colon = *given ? ": " : "";
    char *name = !track->on_gpu ? memory_format("%s%sthread %" PRId64, given, colon, track->place)
                 : track->place < 0 ? memory_format("GPU %" PRId64 " migrations", track->device)
                                    : memory_format("%s%sGPU %" PRId64 " stream %" PRId64, given,
                                                    colon, track->device, track->place);
    if (!track->level)
        return name;
    char *longer = memory_format("%s (overlap %d)", name, track->level);
    free(name);
    return longer;
}
