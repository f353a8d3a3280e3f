#include "log/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/map.h"

static bool read_at(int fd, void *buffer, size_t length, int64_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(fd, (char *)buffer + done, length - done, offset + (int64_t)done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* Finding blocks */

static bool read_block(const struct log_file *log, int64_t offset, struct log_block *block)
{
    return read_at(log->fd, block, sizeof *block, offset) && block->magic == LOG_BLOCK_MAGIC &&
           block->length <= LOG_MAX_PAYLOAD;
}

static int64_t end_of(int64_t offset, const struct log_block *block)
{
    return offset + (int64_t)sizeof *block + block->length;
}

/* The padded payload, for the caller to free; NULL unless the block is intact. */
static uint8_t *read_payload(const struct log_file *log, int64_t offset, struct log_block *block)
{
    if (!read_block(log, offset, block) || end_of(offset, block) > log->size)
        return NULL;
    uint8_t *payload = memory_zeroed(block->length + LOG_PADDING, 1);
    if (read_at(log->fd, payload, block->length, offset + (int64_t)sizeof *block) &&
        format_block_crc(block, payload) == block->crc)
        return payload;
    free(payload);
    return NULL;
}

static bool block_is_intact(const struct log_file *log, int64_t offset)
{
    uint8_t *payload = read_payload(log, offset, &(struct log_block){0});
    bool intact = payload != NULL;
    free(payload);
    return intact;
}

/* The first intact block at or after `offset`, or the end of the file. A false start may cost the
 * reading of a whole payload, so they count against `*false_starts_left`. */
static int64_t resynchronise(const struct log_file *log, int64_t offset, int64_t *false_starts_left)
{
    const uint32_t magic = LOG_BLOCK_MAGIC;
    char window[1 << 14];
    while (log->size - offset >= (int64_t)sizeof(struct log_block) && *false_starts_left) {
        size_t length = sizeof window;
        if (log->size - offset < (int64_t)length)
            length = (size_t)(log->size - offset);
        if (!read_at(log->fd, window, length, offset))
            break;
        const char *found = memmem(window, length, &magic, sizeof magic);
        if (found && block_is_intact(log, offset + (found - window)))
            return offset + (found - window);
        *false_starts_left -= found != NULL;
        offset += found ? found - window + 1 : (int64_t)(length - sizeof magic + 1);
    }
    return log->size;
}

static struct log_stream *stream_of(struct log_streams *streams, struct map *places, uint32_t id)
{
    size_t place = (size_t)*map_at(places, id, (int64_t)streams->count);
    if (place == streams->count)
        VEC_PUSH(streams, (struct log_stream){.id = id});
    return &streams->items[place];
}

static int compare_streams(const void *a, const void *b)
{
    return COMPARE(((const struct log_stream *)a)->id, ((const struct log_stream *)b)->id);
}

/* Trusts a block that leads to another, and leaves its checksum to the cursor. */
static void find_blocks(struct log_file *log, int64_t offset)
{
    struct map places = {0}, blob_places = {0};
    struct log_block block, next = {0};
    int64_t false_starts_left = 256 + log->size / (1 << 16);
    bool plausible = read_block(log, offset, &block);

    log->first_crc = plausible ? block.crc : 0;
    stream_of(&log->streams, &places, 0);
    while (offset < log->size) {
        int64_t end = plausible ? end_of(offset, &block) : offset + (int64_t)sizeof block;
        bool leads_on = plausible && end < log->size && read_block(log, end, &next);
        if (leads_on || block_is_intact(log, offset)) {
            struct log_stream *stream = block.flags & BLOCK_OF_BLOB
                                            ? stream_of(&log->blobs, &blob_places, block.stream)
                                            : stream_of(&log->streams, &places, block.stream);
            VEC_PUSH(&stream->blocks, (struct log_extent){offset, block.length});
            stream->bytes += block.length;
            log->digest = hash_mix(log->digest, block.crc);
            offset = end;
            block = next;
            plausible = leads_on;
            continue;
        }
        int64_t resumed = resynchronise(log, offset + 1, &false_starts_left);
        log->cut_off = resumed == log->size && end > log->size && false_starts_left;
        log->damaged_bytes += log->cut_off ? 0 : resumed - offset;
        offset = resumed;
        plausible = read_block(log, offset, &block);
    }
    VEC_SORT(&log->streams, compare_streams);
    VEC_SORT(&log->blobs, compare_streams);
    map_free(&places);
    map_free(&blob_places);
}

/* Shapes */

/* What the LOG_SHAPES of a log of format 1 would say, if it had one. This never changes. */
static const uint8_t shapes_of_format_1[][SHAPE_ITEMS] = {
    {1, 0, 6},
    {2, HAS_TEXT, 0},
    {3, IS_TIMED, 2},
    {4, HAS_TEXT, 1},
    {5, HAS_TEXT, 0},
    {6, 0, 2},
    {7, 0, 1},
    {8, 0, 1},
    {9, 0, 5},
    {10, HAS_TEXT, 4},
    {11, IS_TIMED, 1},
    {12, IS_TIMED, 1},
    {13, IS_TIMED, 7},
    {14, IS_TIMED, 6},
    {15, IS_TIMED, 1},
    {16, HAS_TEXT, 5},
    {17, HAS_TEXT, 3},
    {18, HAS_TEXT, 4},
    {19, 0, 4},
    {20, HAS_TEXT, 1},
    {21, 0, 2},
    {22, HAS_TEXT, 1},
    {23, HAS_TEXT, 1},
    {24, 0, 2},
    {32, IS_TIMED, 1},
    {33, IS_TIMED, 4},
    {34, 0, 2},
    {35, HAS_HANDLE, 1},
    {36, HAS_HANDLE, 1},
    {37, 0, 3},
    {38, 0, 4},
    {39, 0, 0},
    {40, IS_TIMED, 0},
    {41, IS_TIMED, 1},
    {42, IS_TIMED | HAS_HANDLE, 2},
    {43, IS_TIMED, 1},
    {44, 0, 8},
    {64, IS_TIMED, 3},
    {65, IS_TIMED, 2},
    {66, IS_TIMED, 4},
    {67, IS_TIMED, 1},
    {68, IS_TIMED, 4},
    {69, IS_TIMED, 4},
    {70, IS_TIMED, 6},
    {80, 0, 14},
    {81, IS_TIMED, 4},
    {82, IS_TIMED, 17},
    {83, IS_TIMED, 8},
    {84, 0, 5},
    {85, 0, 7},
    {86, 0, 4},
    {87, IS_TIMED, 3},
    {88, 0, 3},
    {100, IS_TIMED, 9},
    {101, IS_TIMED, 2},
    {102, IS_TIMED, 1},
    {103, IS_TIMED, 5},
    {104, IS_TIMED, 6},
    {120, IS_TIMED, 11},
};

/* A shape that cannot be followed is left out, which makes its records damage. */
static void describe(struct log_file *log, int64_t kind, int64_t traits, int64_t fields)
{
    if (kind <= LOG_LONG_KIND || kind >= LOG_MAX_KINDS || (traits & ~LOG_CODING_TRAITS) ||
        fields < (traits & HAS_HANDLE ? 1 : 0) || fields > UINT8_MAX)
        return;
    const struct log_shape own = log_shapes[kind];
    bool is_usual = own.known && traits == (own.traits & LOG_CODING_TRAITS) && fields == own.fields;
    log->layouts[kind] = (struct log_layout){true, is_usual, (uint8_t)traits, (uint8_t)fields};
}

static bool describe_all(struct log_file *log, const uint8_t *payload, size_t length)
{
    struct log_record record = {0};
    int64_t numbers[LOG_MAX_ARRAY];
    if (!length || !format_get_record(&(struct log_coder){0}, payload, payload + length, &record) ||
        record.kind != LOG_SHAPES)
        return false;
    int count = format_unpack_array(record.array, numbers);
    for (int i = 0; i + SHAPE_ITEMS <= count; i += SHAPE_ITEMS)
        describe(log, numbers[i + SHAPE_KIND], numbers[i + SHAPE_TRAITS],
                 numbers[i + SHAPE_FIELDS]);
    return true;
}

/* Returns where the other blocks begin. If the shapes are lost, so is every record: to guess them
 * might turn another version's records into wrong ones. */
static int64_t read_shapes(struct log_file *log)
{
    int64_t offset = sizeof(struct log_header);
    log->layouts = memory_zeroed(LOG_MAX_KINDS, sizeof *log->layouts);
    if (log->version < 2) {
        for (size_t i = 0; i < sizeof shapes_of_format_1 / sizeof *shapes_of_format_1; i++) {
            const uint8_t *shape = shapes_of_format_1[i];
            describe(log, shape[SHAPE_KIND], shape[SHAPE_TRAITS], shape[SHAPE_FIELDS]);
        }
        return offset;
    }
    struct log_block block;
    uint8_t *payload = read_payload(log, offset, &block);
    if (payload && describe_all(log, payload, block.length))
        offset = end_of(offset, &block);
    free(payload);
    return offset;
}

/* Opening and closing */

static enum log_open_result read_header(struct log_file *log)
{
    struct stat status;
    struct log_header header;
    if (fstat(log->fd, &status) < 0)
        return LOG_UNREADABLE;
    if (!S_ISREG(status.st_mode))
        return LOG_FOREIGN;
    log->size = status.st_size;
    if (log->size < (int64_t)sizeof header)
        return LOG_EMPTY;
    if (!read_at(log->fd, &header, sizeof header, 0))
        return LOG_UNREADABLE;
    if (memcmp(header.magic, LOG_MAGIC, sizeof header.magic) != 0)
        return LOG_FOREIGN;
    log->version = header.version;
    if (header.version > LOG_VERSION)
        return LOG_TOO_NEW;
    if (header.unwritten_events >= 0 && header.unwritten_check == ~header.unwritten_events)
        log->unwritten_events = header.unwritten_events;
    if ((header.stop ^ header.stop_check) == UINT16_MAX)
        log->stop = header.stop < STOP_COUNT ? header.stop : STOP_WRITE_ERROR;
    log->digest = hash_mix((uint64_t)log->unwritten_events, log->stop);
    return LOG_OPENED;
}

enum log_open_result reader_open(struct log_file *log, const char *path)
{
    *log = (struct log_file){.path = memory_copy_text(path), .fd = -1};
    enum log_open_result result = reader_resume(log) < 0 ? LOG_UNREADABLE : read_header(log);
    int saved_errno = errno;
    if (result == LOG_OPENED)
        find_blocks(log, read_shapes(log));
    else
        reader_close(log);
    errno = saved_errno;
    return result;
}

static void free_streams(struct log_streams *streams)
{
    VEC_EACH (streams, stream)
        VEC_FREE(&stream->blocks);
    VEC_FREE(streams);
}

void reader_close(struct log_file *log)
{
    reader_suspend(log);
    free_streams(&log->streams);
    free_streams(&log->blobs);
    free(log->layouts);
    log->layouts = NULL;
    free(log->path);
    log->path = NULL;
}

void reader_suspend(struct log_file *log)
{
    if (log->fd >= 0)
        close(log->fd);
    log->fd = -1;
}

int reader_resume(struct log_file *log)
{
    if (log->fd < 0)
        log->fd = open(log->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return log->fd < 0 ? -1 : 0;
}

/* Blobs */

static const struct log_stream *find_blob(const struct log_file *log, int64_t id)
{
    if (id <= 0 || id > UINT32_MAX || !log->blobs.count)
        return NULL;
    return bsearch(&(struct log_stream){.id = (uint32_t)id}, log->blobs.items, log->blobs.count,
                   sizeof *log->blobs.items, compare_streams);
}

void *reader_blob(const struct log_file *log, int64_t id, size_t *size)
{
    const struct log_stream *blob = find_blob(log, id);
    if (!blob)
        return NULL;
    uint8_t *bytes = memory_resize(NULL, (size_t)blob->bytes, 1);
    uint32_t sequence = 0;
    *size = 0;
    VEC_EACH (&blob->blocks, extent) {
        struct log_block block;
        uint8_t *part = read_payload(log, extent->offset, &block);
        bool is_next = part && block.sequence == sequence && block.length == extent->length;
        if (is_next) {
            memcpy(bytes + *size, part, block.length);
            *size += block.length;
            sequence++;
        }
        free(part);
        if (is_next && (block.flags & BLOCK_ENDS_BLOB))
            return bytes;
    }
    free(bytes);
    return NULL;
}

/* Walking a stream */

void reader_start(struct log_cursor *cursor, const struct log_file *log,
                  const struct log_stream *stream)
{
    *cursor = (struct log_cursor){.log = log, .stream = stream, .layouts = log->layouts};
}

void reader_stop(struct log_cursor *cursor)
{
    VEC_FREE(&cursor->buffer);
}

static bool load_block(struct log_cursor *cursor, struct log_extent extent, struct log_block *block)
{
    size_t length = sizeof *block + extent.length;
    VEC_RESERVE(&cursor->buffer, length + LOG_PADDING);
    uint8_t *bytes = cursor->buffer.items;
    memset(bytes + length, 0, LOG_PADDING);
    if (!read_at(cursor->log->fd, bytes, length, extent.offset))
        return false;
    memcpy(block, bytes, sizeof *block);
    return block->length == extent.length &&
           format_block_crc(block, bytes + sizeof *block) == block->crc;
}

/* STEP_RECORD means that the cursor now has bytes to decode. */
static enum log_step advance(struct log_cursor *cursor)
{
    bool gap = false;
    cursor->at = cursor->end = NULL;
    while (cursor->at == cursor->end && cursor->next_block < cursor->stream->blocks.count) {
        struct log_block block;
        bool loaded =
            load_block(cursor, cursor->stream->blocks.items[cursor->next_block++], &block);
        bool is_damage = !loaded || block.sequence != cursor->next_sequence;
        cursor->has_met_damage |= is_damage;
        if (is_damage || (block.flags & BLOCK_AFTER_GAP)) {
            gap |= !cursor->lost;
            cursor->lost = true;
        }
        if (!loaded)
            continue;
        cursor->next_sequence = block.sequence + 1;
        if (block.flags & BLOCK_RESTART) {
            cursor->coder = (struct log_coder){0};
            cursor->lost = false;
        }
        if (!cursor->lost) {
            cursor->at = cursor->buffer.items + sizeof block;
            cursor->end = cursor->at + block.length;
        }
    }
    return gap ? STEP_GAP : cursor->at == cursor->end ? STEP_END : STEP_RECORD;
}

enum log_step reader_lose_block(struct log_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->lost = cursor->has_met_damage = true;
    return STEP_GAP;
}

/* Decodes as the log's writer coded, into a record whose other parts stay 0 or empty. */
static const uint8_t *get_any_record(struct log_cursor *cursor, struct log_record *record)
{
    const uint8_t *end = cursor->end;
    bool swaps;
    /* The text is the padding's first 0, so that it lies in the buffer like any other. */
    *record = (struct log_record){.ticks = (int64_t)cursor->coder.ticks, .text = (const char *)end};
    const uint8_t *at = format_get_kind(cursor->at, end, record, &swaps);
    const struct log_layout layout = cursor->layouts[record->kind];
    if (!at || !layout.is_described)
        return NULL;
    size_t fields = layout.fields < LOG_MAX_FIELDS ? layout.fields : LOG_MAX_FIELDS;
    at = format_get_fields(&cursor->coder, at, end, layout.traits, fields, swaps, record);
    for (; at && at <= end && fields < layout.fields; fields++)
        at = format_get_number(at, &(int64_t){0});
    return at && at <= end ? format_get_tail(at, end, layout.traits, record) : NULL;
}

enum log_step reader_next_slowly(struct log_cursor *cursor, struct log_record *record)
{
    for (;; cursor->unknown_records++) {
        enum log_step step = cursor->at == cursor->end ? advance(cursor) : STEP_RECORD;
        if (step != STEP_RECORD)
            return step;
        struct log_record decoded;
        if (!(cursor->at = get_any_record(cursor, &decoded)))
            return reader_lose_block(cursor);
        if (log_shapes[decoded.kind].known) {
            *record = decoded;
            return STEP_RECORD;
        }
    }
}
