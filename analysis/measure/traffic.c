#include "analysis/measure/traffic.h"

#include "analysis/model/load.h"

/* Class c holds sizes up to 64 * 4^c bytes. */
enum { SIZE_CLASSES = 28, SMALLEST_CLASS_BITS = 6 };

struct counting {
    const struct run *run;
    struct cursor sources, sizes, sends;
    struct message_count *by_source; /* for one destination */
    VEC(int64_t) heard_from;
    struct message_count classes[SIZE_CLASSES];
};

static int class_of(int64_t bytes)
{
    int bits =
        bytes > 1 << SMALLEST_CLASS_BITS ? 64 - __builtin_clzll(bytes - 1) : SMALLEST_CLASS_BITS;
    return (bits - SMALLEST_CLASS_BITS + 1) / 2;
}

static void add_traffic(struct message_count *traffic, int64_t messages, int64_t bytes)
{
    traffic->messages += messages;
    traffic->bytes += bytes;
}

static bool is_in_window(struct counting *counting, int64_t row)
{
    if (!counting->run->narrowed)
        return true;
    int64_t send = cursor_at(&counting->sends, row);
    int64_t ns = send < 0 ? INT64_MIN : run_get(counting->run, COL_MPI_START, send);
    return period_holds(counting->run->window, ns, ns);
}

static void count_received(struct counting *counting, int64_t dst)
{
    const struct run *run = counting->run;
    struct rows rows = timeline_rank_rows(run->timeline, TABLE_MESSAGES, dst);
    for (int64_t row = rows.first; row < rows.end; row++) {
        int64_t src = cursor_at(&counting->sources, row),
                bytes = max64(0, cursor_at(&counting->sizes, row));
        if (src < 0 || !(run->ranks[dst].selected || run->ranks[src].selected) ||
            !is_in_window(counting, row))
            continue;
        if (!counting->by_source[src].messages)
            VEC_PUSH(&counting->heard_from, src);
        add_traffic(&counting->by_source[src], 1, bytes);
        add_traffic(&counting->classes[class_of(bytes)], 1, bytes);
    }
}

static int compare_pairs(const void *left, const void *right)
{
    const struct message_count *a = left, *b = right;
    if (a->bytes != b->bytes)
        return COMPARE(b->bytes, a->bytes);
    return a->src != b->src ? COMPARE(a->src, b->src) : COMPARE(a->dst, b->dst);
}

static void list_scopes(const struct run *run, struct traffic *traffic)
{
    struct message_count scopes[] = {
        {.name = "inside nodes"}, {.name = "between nodes"}, {.name = "with absent ranks"}};
    int64_t *hosts = memory_zeroed(run->rank_count, sizeof *hosts);
    struct cursor cursor = timeline_cursor(run->timeline, COL_RANKS_HOST);
    cursor_read(&cursor, 0, run->rank_count, hosts);
    VEC_EACH (&traffic->matrix, pair) {
        bool known = run->ranks[pair->src].recorded && run->ranks[pair->dst].recorded;
        add_traffic(&scopes[known ? hosts[pair->src] != hosts[pair->dst] : 2], pair->messages,
                    pair->bytes);
    }
    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (scopes[i].messages)
            VEC_PUSH(&traffic->scopes, scopes[i]);
    cursor_free(&cursor);
    free(hosts);
}

static void list_sizes(struct traffic *traffic, struct message_count *classes)
{
    for (int i = 0; i < SIZE_CLASSES; i++) {
        if (!classes[i].messages)
            continue;
        classes[i].up_to_bytes = INT64_C(1) << (SMALLEST_CLASS_BITS + 2 * i);
        VEC_PUSH(&traffic->sizes, classes[i]);
    }
}

static void measure_traffic(struct results *results, void *result)
{
    struct traffic *traffic = result;
    const struct run *run = results->run;
    struct counting counting = {run, timeline_cursor(run->timeline, COL_MESSAGES_SRC),
                                timeline_cursor(run->timeline, COL_MESSAGES_BYTES),
                                timeline_cursor(run->timeline, COL_MESSAGES_SEND),
                                memory_zeroed(run->rank_count, sizeof *counting.by_source)};
    for (int64_t dst = 0; dst < run->rank_count; dst++) {
        counting.heard_from.count = 0;
        count_received(&counting, dst);
        VEC_EACH (&counting.heard_from, src) {
            struct message_count *from = &counting.by_source[*src];
            VEC_PUSH(&traffic->matrix,
                     (struct message_count){*src, dst, "", 0, from->messages, from->bytes});
            *from = (struct message_count){0};
        }
    }
    VEC_SORT(&traffic->matrix, compare_pairs);
    list_scopes(run, traffic);
    list_sizes(traffic, counting.classes);
    cursor_free(&counting.sources);
    cursor_free(&counting.sizes);
    cursor_free(&counting.sends);
    VEC_FREE(&counting.heard_from);
    free(counting.by_source);
}

static const struct field scope_fields[] = {
    FIELD(message_count, "scope", " ", TEXT, name),
    FIELD(message_count, "messages", "messages", COUNT, messages),
    FIELD(message_count, "bytes", "bytes", BYTES, bytes),
    {0},
};

static const struct field size_fields[] = {
    FIELD(message_count, "up_to_bytes", "up to", BYTES, up_to_bytes),
    FIELD(message_count, "messages", "messages", COUNT, messages),
    FIELD(message_count, "bytes", "bytes", BYTES, bytes),
    {0},
};

static const struct field matrix_fields[] = {
    FIELD(message_count, "src", "from", NUMBER, src),
    FIELD(message_count, "dst", "to", NUMBER, dst),
    FIELD(message_count, "messages", "messages", COUNT, messages),
    FIELD(message_count, "bytes", "bytes", BYTES, bytes),
    {0},
};

static const struct sheet sheets[] = {
    {"traffic", "Point-to-point messages", scope_fields, SHEET_LIST(traffic, scopes)},
    {"message_sizes", "Sizes of point-to-point messages", size_fields, SHEET_LIST(traffic, sizes)},
    {"matrix", "Busiest pairs of ranks (point-to-point messages only)", matrix_fields,
     SHEET_LIST(traffic, matrix), SHEET_BRIEF},
    {0},
};

const struct measure traffic_measure = {
    .compute = measure_traffic,
    .size = sizeof(struct traffic),
    .stages = RUN_EVENTS,
    .sheets = sheets,
    .uses_own_cursors = true,
};
