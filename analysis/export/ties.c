#include "analysis/export/ties.h"

#include <errno.h>
#include <unistd.h>

#include "analysis/model/work.h"

enum { BUCKET_BITS = 16, BLOCK_TIES = 100 };

/* A bucket's full blocks lie in the scratch file, each pointing to the one before. */
struct tie_block {
    int64_t earlier; /* a block's number plus 1, or 0 */
    int64_t count;
    struct tie items[BLOCK_TIES];
};

struct tie_bucket {
    struct tie_block *last;
};

/* The system's temporary folder is often memory on a compute node, so it is the second choice. */
static FILE *open_scratch(const char *beside)
{
    if (!beside)
        return tmpfile();
    char *path = memory_format("%s.XXXXXX", beside);
    int fd = mkstemp(path);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd >= 0 ? fdopen(fd, "w+") : tmpfile();
}

static void start(struct ties *ties, int64_t rows, const char *beside)
{
    *ties = (struct ties){.bucket_count = (rows >> BUCKET_BITS) + 1, .loaded = -1};
    ties->buckets = memory_zeroed(ties->bucket_count, sizeof *ties->buckets);
    ties->scratch = open_scratch(beside);
    ties->error = ties->scratch ? 0 : errno;
}

static void spill(struct ties *ties, struct tie_block *block)
{
    if (!ties->error && fwrite(block, sizeof *block, 1, ties->scratch) != 1)
        ties->error = errno;
    block->earlier = ties->error ? 0 : ftello(ties->scratch) / (off_t)sizeof *block;
    block->count = 0;
}

static void add(struct ties *ties, struct tie tie, enum tie_kind kind, int64_t row)
{
    struct tie_bucket *bucket = &ties->buckets[row >> BUCKET_BITS];
    if (!bucket->last)
        bucket->last = memory_zeroed(1, sizeof *bucket->last);
    if (bucket->last->count == BLOCK_TIES)
        spill(ties, bucket->last);
    tie.kind = kind;
    tie.row = row;
    bucket->last->items[bucket->last->count++] = tie;
}

/* Half a message would make a viewer pair all later ones on its channel wrongly. */
static void add_message(struct ties *ties, const struct export_part *part, int64_t row)
{
    struct timeline *timeline = part->timeline;
    int64_t src = timeline_value(timeline, COL_MESSAGES_SRC, row);
    int64_t dst = timeline_value(timeline, COL_MESSAGES_DST, row);
    int64_t send = timeline_value(timeline, COL_MESSAGES_SEND, row);
    int64_t recv = timeline_value(timeline, COL_MESSAGES_RECV, row);
    if (!part_holds(part, EVENT_MPI, src, send) || !part_holds(part, EVENT_MPI, dst, recv))
        return;
    int64_t done = timeline_value(timeline, COL_MESSAGES_SEND_DONE, row);
    int64_t post = timeline_value(timeline, COL_MESSAGES_RECV_POST, row);
    struct tie tie = {.id = row,
                      .bytes = timeline_value(timeline, COL_MESSAGES_BYTES, row),
                      .comm = timeline_value(timeline, COL_MESSAGES_COMM, row),
                      .peer = dst,
                      .tag = timeline_value(timeline, COL_MESSAGES_TAG, row)};
    bool completes = done != send && part_holds(part, EVENT_MPI, src, done);
    add(ties, tie, completes ? TIE_SEND_START : TIE_SEND, send);
    if (completes)
        add(ties, tie, TIE_SEND_DONE, done);

    tie.peer = src;
    bool posted = post != recv && part_holds(part, EVENT_MPI, dst, post);
    if (posted)
        add(ties, tie, TIE_RECV_POST, post);
    add(ties, tie, posted ? TIE_RECV_DONE : TIE_RECV, recv);
}

static void add_completion(struct ties *ties, const struct export_part *part, int64_t row)
{
    struct timeline *timeline = part->timeline;
    int64_t made = timeline_value(timeline, COL_COMPLETIONS_MADE, row);
    int64_t first = timeline_value(timeline, COL_COMPLETIONS_START, row);
    int64_t done = timeline_value(timeline, COL_COMPLETIONS_DONE, row);
    int64_t rank = timeline_value(timeline, COL_MPI_RANK, first);
    if (!part_holds(part, EVENT_MPI, rank, first) || !part_holds(part, EVENT_MPI, rank, done))
        return;
    struct tie tie = {.id = row,
                      .bytes = timeline_value(timeline, COL_MPI_BYTES, first),
                      .comm = timeline_value(timeline, COL_MPI_COMM, made),
                      .peer = timeline_value(timeline, COL_MPI_PEER, made),
                      .name = timeline_value(timeline, COL_MPI_NAME, made)};
    add(ties, tie, TIE_COLLECTIVE_START, first);
    add(ties, tie, TIE_COLLECTIVE_DONE, done);
}

void ties_of_mpi(struct ties *ties, const struct export_part *part, const char *beside)
{
    start(ties, timeline_rows(part->timeline, TABLE_MPI), beside);
    for (int64_t row = 0; row < timeline_rows(part->timeline, TABLE_MESSAGES); row++)
        add_message(ties, part, row);
    for (int64_t row = 0; row < timeline_rows(part->timeline, TABLE_COMPLETIONS); row++)
        add_completion(ties, part, row);
}

int64_t ties_launch_id(const struct export_part *part, int64_t rank, enum event_kind kind,
                       int64_t row)
{
    bool both = part_holds(part, kind, rank, row) &&
                part_holds(part, EVENT_CUDA, rank, event_launch(part->timeline, kind, row));
    return both ? work_of(kind == EVENT_COPY ? WORK_COPY : WORK_KERNEL, row) : -1;
}

static void add_launches(struct ties *ties, const struct export_part *part, enum event_kind kind,
                         int64_t rank)
{
    struct rows rows = event_rows(part->timeline, kind, rank);
    for (int64_t row = rows.first; row < rows.end; row++) {
        struct tie tie = {.id = ties_launch_id(part, rank, kind, row)};
        if (tie.id >= 0)
            add(ties, tie, TIE_LAUNCH, event_launch(part->timeline, kind, row));
    }
}

void ties_of_cuda(struct ties *ties, const struct export_part *part, const char *beside)
{
    start(ties, timeline_rows(part->timeline, TABLE_CUDA), beside);
    for (int64_t rank = 0; rank < part->rank_count; rank++) {
        add_launches(ties, part, EVENT_KERNEL, rank);
        add_launches(ties, part, EVENT_COPY, rank);
    }
}

static int compare_ties(const void *left, const void *right)
{
    const struct tie *a = left, *b = right;
    if (a->row != b->row)
        return COMPARE(a->row, b->row);
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->id, b->id);
}

static bool read_earlier(struct ties *ties, struct tie_block *block)
{
    if (!block->earlier || ties->error)
        return false;
    if (fseeko(ties->scratch, (block->earlier - 1) * (off_t)sizeof *block, SEEK_SET) < 0 ||
        fread(block, sizeof *block, 1, ties->scratch) != 1)
        ties->error = errno ? errno : EIO;
    return !ties->error;
}

static void load(struct ties *ties, int64_t bucket)
{
    ties->loaded = bucket;
    ties->sorted.count = ties->next = 0;
    if (!ties->buckets[bucket].last)
        return;
    struct tie_block block = *ties->buckets[bucket].last;
    do {
        for (int64_t i = 0; i < block.count; i++)
            VEC_PUSH(&ties->sorted, block.items[i]);
    } while (read_earlier(ties, &block));
    VEC_SORT(&ties->sorted, compare_ties);
}

struct tie_list ties_at(struct ties *ties, int64_t row)
{
    if (row >> BUCKET_BITS != ties->loaded)
        load(ties, row >> BUCKET_BITS);
    while (ties->next < ties->sorted.count && ties->sorted.items[ties->next].row < row)
        ties->next++;
    size_t first = ties->next;
    while (ties->next < ties->sorted.count && ties->sorted.items[ties->next].row == row)
        ties->next++;
    return (struct tie_list){ties->next > first ? ties->sorted.items + first : NULL,
                             ties->next - first};
}

int ties_close(struct ties *ties)
{
    for (int64_t bucket = 0; bucket < ties->bucket_count; bucket++)
        free(ties->buckets[bucket].last);
    free(ties->buckets);
    VEC_FREE(&ties->sorted);
    if (ties->scratch)
        fclose(ties->scratch);
    return ties->error;
}
