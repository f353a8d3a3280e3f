#include "analysis/measure/files.h"

#include <ctype.h>

#include "analysis/measure/call_costs.h"
#include "analysis/model/load.h"
#include "engine/pool.h"

#define UNNAMED "(name not recorded)"
#define DIGITS "0123456789"

/* Names */

/* A file is a row of /comms. */
struct file_names {
    VEC(int64_t) strings, series; /* by row: its name, or 0; and the number of its pattern */
    struct intern patterns;       /* names without their numbers */
};

static char *without_numbers(const char *name)
{
    char *pattern = memory_copy_text(name), *end = pattern;
    for (const char *at = name; *at; at += max64(1, (int64_t)strspn(at, DIGITS)))
        *end++ = isdigit((unsigned char)*at) ? '0' : *at;
    *end = '\0';
    return pattern;
}

/* Logs that predate files' names call each MPI_File_open, and have its opening on the parent. */
static struct file_names read_names(struct timeline *timeline)
{
    struct file_names names = {0};
    struct cursor cursor = timeline_cursor(timeline, COL_COMMS_NAME);
    bool are_unnamed = false;
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_COMMS); row++) {
        VEC_PUSH(&names.strings, cursor_at(&cursor, row));
        are_unnamed |= !strcmp(timeline_string(timeline, cursor_at(&cursor, row)), "MPI_File_open");
    }
    intern_add(&names.patterns, "");
    VEC_EACH (&names.strings, string) {
        *string = are_unnamed ? 0 : *string;
        char *pattern = without_numbers(timeline_string(timeline, *string));
        VEC_PUSH(&names.series, intern_add(&names.patterns, pattern));
        free(pattern);
    }
    cursor_free(&cursor);
    return names;
}

/* The series' name with a * for each number in which `name` differs from it. */
static char *name_both(const char *series, const char *name)
{
    char *both = memory_zeroed(strlen(series) + 1, 1), *end = both;
    while (*series && *name) {
        size_t length = strspn(name, DIGITS), own = max64(1, (int64_t)strspn(series, DIGITS));
        if (length && (length != own || strncmp(series, name, own) != 0))
            *end++ = '*';
        else
            end = mempcpy(end, series, own);
        series += own;
        name += max64(1, (int64_t)length);
    }
    return both;
}

/* Sums */

/* Rows by a name's string, or by a pattern's number. */
struct file_tally {
    struct map places;
    struct file_rows rows;
    VEC(int64_t) keys;
};

enum { BY_NAME, BY_SERIES, TALLIES };

struct file_summing {
    struct call_index index;
    struct file_names names;
    struct file_tally all[TALLIES];
    struct files *files;
};

struct rank_files {
    const struct file_summing *shared;
    struct file_tally own[TALLIES];
    struct large_io large_reads, large_writes;
};

static struct file_row *file_at(struct file_tally *tally, int64_t key)
{
    size_t place = *map_at(&tally->places, key, (int64_t)tally->rows.count);
    if (place == tally->rows.count) {
        VEC_PUSH(&tally->rows, (struct file_row){0});
        VEC_PUSH(&tally->keys, key);
    }
    return &tally->rows.items[place];
}

static void file_tally_free(struct file_tally *tally)
{
    map_free(&tally->places);
    VEC_FREE(&tally->rows);
    VEC_FREE(&tally->keys);
}

static void add_file(struct file_row *sum, const struct file_row *part)
{
    sum->calls += part->calls;
    sum->ns += part->ns;
    sum->wait_ns += part->wait_ns;
    sum->read_bytes += part->read_bytes;
    sum->written_bytes += part->written_bytes;
    sum->transfers += part->transfers;
    sum->small_transfers += part->small_transfers;
    sum->independent_transfers += part->independent_transfers;
    sum->transfer_ns += part->transfer_ns;
    sum->open_ns += part->open_ns;
    sum->sync_ns += part->sync_ns;
}

static void add_large(struct large_io *sum, struct large_io part)
{
    sum->bytes += part.bytes;
    sum->ns += part.ns;
}

static struct file_row row_of_call(const struct run *run, const struct call_cost *cost)
{
    struct file_row row = {.calls = cost->starts, .ns = cost->ns, .wait_ns = cost->wait_ns};
    enum file_action action = cost->file_action;
    int64_t ns = cost->ns - cost->wait_ns;
    row.open_ns = action == FILE_OPENS_OR_CLOSES ? ns : 0;
    row.sync_ns = action == FILE_SYNCS ? ns : 0;
    if (action != FILE_READS && action != FILE_WRITES)
        return row;
    row.transfer_ns = ns;
    if (!cost->starts || !cost->bytes)
        return row;
    *(action == FILE_READS ? &row.read_bytes : &row.written_bytes) = cost->bytes;
    row.transfers = 1;
    row.small_transfers = cost->bytes < SMALL_IO_BYTES;
    row.independent_transfers = run->points.items[cost->point].role == ROLE_FILE_IO;
    return row;
}

static void add_call(void *context, const struct call_cost *cost)
{
    struct rank_files *rank = context;
    const struct file_names *names = &rank->shared->names;
    if (cost->kind != CALL_FILE)
        return;
    struct file_row row = row_of_call(rank->shared->index.run, cost);
    bool is_known = cost->comm >= 0;
    add_file(file_at(&rank->own[BY_NAME], is_known ? names->strings.items[cost->comm] : 0), &row);
    add_file(file_at(&rank->own[BY_SERIES], is_known ? names->series.items[cost->comm] : 0), &row);
    if (cost->bytes >= SMALL_IO_BYTES)
        add_large(cost->file_action == FILE_READS ? &rank->large_reads : &rank->large_writes,
                  (struct large_io){row.read_bytes + row.written_bytes, row.transfer_ns});
}

static void add_rank(struct file_summing *shared, struct rank_files *rank)
{
    pool_lock();
    for (int i = 0; i < TALLIES; i++) {
        for (size_t place = 0; place < rank->own[i].rows.count; place++) {
            struct file_row *sum = file_at(&shared->all[i], rank->own[i].keys.items[place]);
            add_file(sum, &rank->own[i].rows.items[place]);
            sum->ranks++;
        }
        file_tally_free(&rank->own[i]);
    }
    add_large(&shared->files->large_reads, rank->large_reads);
    add_large(&shared->files->large_writes, rank->large_writes);
    pool_unlock();
}

static void sum_ranks(void *context, struct rows ranks)
{
    struct file_summing *shared = context;
    struct call_walk walk = {0};
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        struct rank_files own = {shared};
        if (shared->index.run->ranks[rank].selected)
            call_walk_rank(&walk, &shared->index, rank, add_call, &own);
        add_rank(shared, &own);
    }
    call_walk_free(&walk);
}

/* The tables */

/* Goes through the files in the order in which they were opened. */
static void name_rows(struct results *results, struct file_summing *summing)
{
    const struct file_names *names = &summing->names;
    for (size_t comm = 0; comm < names->strings.count; comm++) {
        int64_t string = names->strings.items[comm];
        if (!string || !map_find(&summing->all[BY_NAME].places, string))
            continue;
        struct file_row *file = file_at(&summing->all[BY_NAME], string),
                        *series = file_at(&summing->all[BY_SERIES], names->series.items[comm]);
        if (file->name)
            continue;
        file->name = timeline_string(results->run->timeline, string);
        series->first = series->files ? series->first : file->name;
        series->name = series->files++ ? results_keep(results, name_both(series->name, file->name))
                                       : file->name;
    }
}

static int compare_files(const void *left, const void *right)
{
    const struct file_row *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->name, b->name);
}

static void list_files(struct file_tally *tally, struct file_rows *rows)
{
    VEC_EACH (&tally->rows, row) {
        row->name = row->name ? row->name : UNNAMED;
        row->first = row->first ? row->first : row->name;
        row->bytes = row->read_bytes + row->written_bytes;
        row->mean_ns = row->ns / max64(1, row->ranks);
        row->mean_bytes = (row->bytes + row->transfers / 2) / max64(1, row->transfers);
        row->bytes_per_second = call_bytes_per_second(row->bytes, row->ns - row->wait_ns);
        VEC_PUSH(rows, *row);
    }
    VEC_SORT(rows, compare_files);
    file_tally_free(tally);
}

static void measure_files(struct results *results, void *result)
{
    struct files *files = result;
    const struct run *run = results->run;
    if (!call_costs_have_files(run))
        return;
    struct file_summing summing = {call_index_make(run), read_names(run->timeline), .files = files};
    pool_for(run->rank_count, 1, sum_ranks, &summing);
    name_rows(results, &summing);
    list_files(&summing.all[BY_NAME], &files->by_name);
    list_files(&summing.all[BY_SERIES], &files->series);
    VEC_FREE(&summing.names.strings);
    VEC_FREE(&summing.names.series);
    intern_free(&summing.names.patterns);
    call_index_free(&summing.index);
}

// clang-format off
#define FILE_FIELDS                                                                                \
    FIELD(file_row, "ranks", NULL, COUNT, ranks),                                                  \
    FIELD(file_row, "calls", NULL, COUNT, calls),                                                  \
    FIELD(file_row, "bytes", NULL, BYTES, bytes),                                                  \
    OPTIONAL_FIELD(file_row, "read_bytes", "read", BYTES, read_bytes),                             \
    OPTIONAL_FIELD(file_row, "written_bytes", "written", BYTES, written_bytes),                    \
    FIELD(file_row, "transfers", "transfers", COUNT, transfers),                                   \
    OPTIONAL_FIELD(file_row, "small_transfers", "small", COUNT, small_transfers),                  \
    OPTIONAL_FIELD(file_row, "independent_transfers", "independent", COUNT, independent_transfers),\
    FIELD(file_row, "mean_bytes", NULL, BYTES, mean_bytes),                                        \
    FIELD(file_row, "ns", NULL, TIME, ns),                                                         \
    FIELD(file_row, "wait_ns", NULL, TIME, wait_ns),                                               \
    FIELD(file_row, "transfer_ns", NULL, TIME, transfer_ns),                                       \
    FIELD(file_row, "open_ns", NULL, TIME, open_ns),                                               \
    FIELD(file_row, "sync_ns", NULL, TIME, sync_ns),                                               \
    FIELD(file_row, "mean_ns", "mean", TIME, mean_ns),                                             \
    FIELD(file_row, "bytes_per_second", "per second", BYTES, bytes_per_second)
// clang-format on

static const struct field file_fields[] = {
    FIELD(file_row, "name", "name", TEXT, name),
    FILE_FIELDS,
    {0},
};

static const struct field series_fields[] = {
    FIELD(file_row, "name", "name", TEXT, name),
    FIELD(file_row, "first", NULL, TEXT, first),
    OPTIONAL_FIELD(file_row, "files", "files", COUNT, files),
    FILE_FIELDS,
    {0},
};

static const struct sheet sheets[] = {
    {"files", "Each file (time of a rank, and its bytes a second when not waiting)", file_fields,
     SHEET_LIST(files, by_name), SHEET_UNLISTED},
    {"file_series", "Files (time of a rank, and its bytes a second when not waiting)",
     series_fields, SHEET_LIST(files, series)},
    {0},
};

const struct measure files_measure = {
    .compute = measure_files,
    .size = sizeof(struct files),
    .stages = RUN_WAITS,
    .sheets = sheets,
    .uses_own_cursors = true,
};
