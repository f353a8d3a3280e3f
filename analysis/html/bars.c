/* A track is a row of items that do not overlap: of one kind, on one thread or stream, at one
 * depth. This file lays items out on tracks, folds the short ones, and writes each as a table. */
#include "analysis/html/bars.h"

#include "analysis/html/block.h"
#include "analysis/html/scene.h"
#include "analysis/measure/path.h"
#include "analysis/measure/rank_times.h"
#include "analysis/model/backwalk.h"
#include "analysis/model/waits.h"
#include "analysis/text/json.h"

enum { TRACK_CANDIDATES = 8 };

/* A zeroed one, but for its key, is empty. */
struct track_items {
    struct track_key key;
    VEC(struct item) items;
    int64_t end_ns; /* of the last that was added */
    size_t deeper;  /* for its owner: the next level's number, or 0 */

    /* The short items that are being folded, and the names that take most of their time. */
    struct item fold, candidates[TRACK_CANDIDATES];
    int candidate_count;
};

/* Every track has these; an event's details follow. */
enum { GAP, DURATION, IDLE, NAME, FOLDED, ROW, OTHER, LINK, COMMON_COLUMNS };
static const char *const common_names[COMMON_COLUMNS] = {"gap",    "duration", "idle",  "name",
                                                         "folded", "row",      "other", "link"};

static void vote(struct track_items *track, const struct item *item)
{
    struct item *weakest = track->candidates;
    for (struct item *known = weakest; known < track->candidates + track->candidate_count;
         known++) {
        if (known->name == item->name && (item->kind < TRACK_WAIT || known->other == item->other)) {
            known->busy_ns += item->busy_ns;
            return;
        }
        weakest = known->busy_ns < weakest->busy_ns ? known : weakest;
    }
    if (track->candidate_count < TRACK_CANDIDATES)
        track->candidates[track->candidate_count++] = *item;
    else if (item->busy_ns > weakest->busy_ns)
        *weakest = *item;
}

/* Ends the last fold, so that `items` is complete. */
static void track_finish(struct track_items *track)
{
    if (!track->fold.folded)
        return;
    struct item item = track->candidates[0];
    for (int i = 1; i < track->candidate_count; i++)
        item = track->candidates[i].busy_ns > item.busy_ns ? track->candidates[i] : item;
    item.start_ns = track->fold.start_ns;
    item.end_ns = track->fold.end_ns;
    item.busy_ns = track->fold.busy_ns;
    item.folded = track->fold.folded > 1 ? track->fold.folded : 0;
    VEC_PUSH(&track->items, item);
    track->fold.folded = track->candidate_count = 0;
}

/* The item must not start before the last one's end. Unless it is to be kept, it joins those
 * before it while they fit in a grain together. */
static void track_add(struct track_items *track, const struct item *item, bool keep,
                      int64_t grain_ns)
{
    track->end_ns = item->end_ns;
    if (keep || item->end_ns - track->fold.start_ns > grain_ns)
        track_finish(track);
    if (keep) {
        VEC_PUSH(&track->items, *item);
        return;
    }
    if (!track->fold.folded)
        track->fold = (struct item){.start_ns = item->start_ns};
    track->fold.end_ns = item->end_ns;
    track->fold.busy_ns += item->busy_ns;
    track->fold.folded++;
    vote(track, item);
}

static int64_t name_of(struct scene *scene, const struct item *item)
{
    if (item->kind == TRACK_WAIT || item->kind == TRACK_NCCL_WAIT)
        return scene_text(scene, wait_kind_names[item->name]);
    if (item->kind != TRACK_PATH)
        return scene_string(scene, item->name);
    char *name = activity_name(scene->run, item->name);
    int64_t text = scene_text(scene, name);
    free(name);
    return text;
}

/* GPU work's launch in /cuda; for the path, the text that says what kind of activity it is. */
static int64_t link_of(struct scene *scene, const struct item *item)
{
    if (item->kind == TRACK_PATH)
        return scene_text(scene, activity_is_nccl(scene->run, item->name)
                                     ? "nccl"
                                     : activity_kind_name(item->name));
    if (item->kind < TRACK_KERNEL || item->kind > TRACK_NCCL || item->folded)
        return -1;
    return event_launch(scene->timeline, item->kind == TRACK_COPY ? EVENT_COPY : EVENT_KERNEL,
                        item->row);
}

static int put_details(struct track_items *track, struct scene *scene, struct numbers *columns)
{
    const struct event_table *table = scene_table(track->key.kind);
    int count = 0;
    for (; table && table->details[count]; count++) {
        enum column column = table->details[count];
        VEC_EACH (&track->items, item) {
            int64_t value = timeline_value(scene->timeline, column, item->folded ? -1 : item->row);
            bool is_text = schema_columns[column].type == TYPE_STRING;
            numbers_put(&columns[count], is_text ? scene_string(scene, value) : value);
        }
    }
    return count;
}

/* Appends the track as a table, and frees it. */
static void track_encode(struct track_items *track, struct scene *scene, struct block_bytes *bytes)
{
    struct numbers columns[COMMON_COLUMNS + EVENT_MAX_DETAILS] = {0};
    columns[ROW].differences = columns[OTHER].differences = columns[LINK].differences = 1;
    int64_t end_ns = 0;
    VEC_EACH (&track->items, item) {
        int64_t duration_ns = item->end_ns - item->start_ns;
        int64_t values[COMMON_COLUMNS] = {item->start_ns - end_ns,
                                          duration_ns,
                                          duration_ns - item->busy_ns,
                                          name_of(scene, item),
                                          item->folded,
                                          item->row,
                                          item->other,
                                          link_of(scene, item)};
        for (int column = 0; column < COMMON_COLUMNS; column++)
            numbers_put(&columns[column], values[column]);
        end_ns = item->end_ns;
    }
    int details = put_details(track, scene, columns + COMMON_COLUMNS);
    bytes_put_table(bytes, track->key, columns, COMMON_COLUMNS + details);
    VEC_FREE(&track->items);
}

/* Every rank's tracks, its messages, and the critical path */

enum { MOST_LEVELS = 48 };

struct bars {
    struct scene *scene;
    const struct detail *detail;
    uint8_t *kept_calls; /* a bit for each row of /mpi */
    int64_t too_deep;

    VEC(struct track_items) tracks; /* the present rank's */
    struct map first_levels;
};

static size_t add_track(struct bars *bars, const struct item *item, int64_t level)
{
    struct track_key key = {item->kind, item->place, item->device, level};
    VEC_PUSH(&bars->tracks, (struct track_items){.key = key, .end_ns = INT64_MIN});
    return bars->tracks.count - 1;
}

static uint64_t place_key(const struct item *item)
{
    uint64_t device_and_kind = (item->device + 1) * TRACK_KIND_COUNT + item->kind;
    return device_and_kind << 32 | (uint32_t)item->place;
}

/* The shallowest track that is free when the item starts, or NULL. */
static struct track_items *free_track(struct bars *bars, const struct item *item)
{
    size_t at = *map_at(&bars->first_levels, place_key(item), bars->tracks.count);
    if (at >= bars->tracks.count)
        at = add_track(bars, item, 0);
    for (int level = 1; bars->tracks.items[at].end_ns > item->start_ns; level++) {
        if (level == MOST_LEVELS)
            return NULL;
        size_t deeper = bars->tracks.items[at].deeper;
        deeper = deeper ? deeper : add_track(bars, item, level);
        at = bars->tracks.items[at].deeper = deeper;
    }
    return &bars->tracks.items[at];
}

static void add_item(void *context, const struct item *item)
{
    struct bars *bars = context;
    struct track_items *track = free_track(bars, item);
    if (track)
        track_add(track, item, detail_keeps(bars->detail, item), bars->detail->grain_ns);
    else
        bars->too_deep++;
}

static void write_and_free(FILE *out, const char *name, int64_t number, struct block_bytes *bytes)
{
    block_write(out, name, number, bytes->items, bytes->count);
    VEC_FREE(bytes);
}

static void write_tracks(struct bars *bars, int64_t rank, FILE *out)
{
    struct block_bytes bytes = {0};
    scene_walk(bars->scene, rank, add_item, bars);
    VEC_EACH (&bars->tracks, track) {
        track_finish(track);
        VEC_EACH (&track->items, item)
            if (item->kind == TRACK_MPI && !item->folded)
                bars->kept_calls[item->row / 8] |= 1 << item->row % 8;
        track_encode(track, bars->scene, &bytes);
    }
    VEC_FREE(&bars->tracks);
    map_free(&bars->first_levels);
    write_and_free(out, "tracks", rank, &bytes);
}

static bool is_kept(const struct bars *bars, enum column column, int64_t message)
{
    int64_t row = timeline_value(bars->scene->timeline, column, message);
    return row >= 0 && bars->kept_calls[row / 8] >> row % 8 & 1;
}

static const enum column message_columns[] = {
    COL_MESSAGES_SRC, COL_MESSAGES_SEND, COL_MESSAGES_RECV, COL_MESSAGES_BYTES, COL_MESSAGES_TAG};

static void write_messages(struct bars *bars, int64_t rank, FILE *out)
{
    struct numbers columns[COUNT_OF(message_columns)] = {0};
    for (size_t i = 0; i < COUNT_OF(message_columns); i++)
        columns[i].differences =
            message_columns[i] == COL_MESSAGES_SEND || message_columns[i] == COL_MESSAGES_RECV;
    struct rows rows = timeline_rank_rows(bars->scene->timeline, TABLE_MESSAGES, rank);
    for (int64_t row = rows.first; row < rows.end; row++)
        if (is_kept(bars, COL_MESSAGES_RECV, row) && is_kept(bars, COL_MESSAGES_SEND, row))
            for (size_t i = 0; i < COUNT_OF(message_columns); i++)
                numbers_put(&columns[i],
                            timeline_value(bars->scene->timeline, message_columns[i], row));
    if (!columns[0].count)
        return;
    struct block_bytes bytes = {0};
    bytes_put_table(&bytes, (struct track_key){TRACK_MESSAGES}, columns, COUNT_OF(message_columns));
    write_and_free(out, "messages", rank, &bytes);
}

static void mirror(struct item *item)
{
    int64_t start_ns = item->start_ns;
    item->start_ns = -item->end_ns;
    item->end_ns = -start_ns;
}

/* The path is walked backwards and may be too long to hold, so it is folded in mirrored time. */
static void add_segment(void *context, struct segment segment)
{
    struct bars *bars = context;
    struct track_items *track = bars->tracks.items;
    const struct run *run = bars->scene->run;
    struct item item = {.kind = TRACK_PATH, .name = segment.activity, .other = segment.rank};
    item.start_ns = run_recorded_ns(run, segment.rank, segment.start_ns);
    item.end_ns = min64(run_recorded_ns(run, segment.rank, segment.end_ns - 1) + 1, -track->end_ns);
    item.busy_ns = item.end_ns - item.start_ns;
    if (item.busy_ns <= 0)
        return;
    bool keep = detail_keeps(bars->detail, &item);
    mirror(&item);
    track_add(track, &item, keep, bars->detail->grain_ns);
}

static void write_path(struct bars *bars, FILE *out)
{
    struct track_items track = {.key = {TRACK_PATH, 0, -1}, .end_ns = -INT64_MAX};
    VEC_PUSH(&bars->tracks, track);
    path_walk(bars->scene->run, add_segment, bars);
    struct track_items *mirrored = bars->tracks.items;
    track_finish(mirrored);
    for (size_t i = mirrored->items.count; i-- > 0;) {
        mirror(&mirrored->items.items[i]);
        VEC_PUSH(&track.items, mirrored->items.items[i]);
    }
    VEC_FREE(&mirrored->items);
    VEC_FREE(&bars->tracks);
    struct block_bytes bytes = {0};
    track_encode(&track, bars->scene, &bytes);
    write_and_free(out, "path", -1, &bytes);
}

int64_t bars_write(struct scene *scene, const struct detail *detail, FILE *out)
{
    struct bars bars = {scene, detail,
                        memory_zeroed(timeline_rows(scene->timeline, TABLE_MPI) / 8 + 1, 1)};
    write_path(&bars, out);
    VEC_EACH (&RESULT(scene->results, rank_times)->ranks, rank)
        write_tracks(&bars, rank->rank, out);
    VEC_EACH (&RESULT(scene->results, rank_times)->ranks, rank)
        write_messages(&bars, rank->rank, out);
    free(bars.kept_calls);
    return bars.too_deep;
}

static void describe_column(struct json *json, const char *name, bool is_text)
{
    json_open(json, NULL, '{');
    json_text(json, "name", name);
    json_flag(json, "is_text", is_text);
    json_close(json, '}');
}

static void describe_track_columns(enum track_kind kind, struct json *json)
{
    for (int column = 0; column < COMMON_COLUMNS; column++)
        describe_column(json, common_names[column], column == NAME);
    const struct event_table *table = scene_table(kind);
    for (int i = 0; table && table->details[i]; i++)
        describe_column(json, event_detail_name(table->details[i]),
                        schema_columns[table->details[i]].type == TYPE_STRING);
}

void bars_describe_columns(enum track_kind kind, struct json *json)
{
    json_open(json, "columns", '[');
    if (kind == TRACK_MESSAGES) {
        for (size_t i = 0; i < COUNT_OF(message_columns); i++)
            describe_column(json, schema_columns[message_columns[i]].name, false);
    } else if (kind == TRACK_SAMPLES) {
        describe_column(json, "time", false);
        describe_column(json, "bits", false);
    } else {
        describe_track_columns(kind, json);
    }
    json_close(json, ']');
}
