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

static bool block_is_intact(const struct log_file *log, int64_t offset)
{
    struct log_block block;
    if (!read_block(log, offset, &block) || end_of(offset, &block) > log->size)
        return false;
    uint8_t *payload = memory_resize(NULL, block.length, 1);
    bool intact = read_at(log->fd, payload, block.length, offset + (int64_t)sizeof block) &&
                  format_block_crc(&block, payload) == block.crc;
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

static struct log_stream *stream_of(struct log_file *log, struct map *places, uint32_t id)
{
    size_t place = (size_t)*map_at(places, id, (int64_t)log->streams.count);
    if (place == log->streams.count)
        VEC_PUSH(&log->streams, (struct log_stream){.id = id});
    return &log->streams.items[place];
}

static int compare_streams(const void *a, const void *b)
{
    return COMPARE(((const struct log_stream *)a)->id, ((const struct log_stream *)b)->id);
}

/* Trusts a block that leads to another, and leaves its checksum to the cursor. */
static void find_blocks(struct log_file *log)
{
    struct map places = {0};
    struct log_block block, next = {0};
    int64_t offset = sizeof(struct log_header), false_starts_left = 256 + log->size / (1 << 16);
    bool plausible = read_block(log, offset, &block);

    log->first_crc = plausible ? block.crc : 0;
    stream_of(log, &places, 0);
    while (offset < log->size) {
        int64_t end = plausible ? end_of(offset, &block) : offset + (int64_t)sizeof block;
        bool leads_on = plausible && end < log->size && read_block(log, end, &next);
        if (leads_on || block_is_intact(log, offset)) {
            struct log_stream *stream = stream_of(log, &places, block.stream);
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
    map_free(&places);
}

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
        find_blocks(log);
    else
        reader_close(log);
    errno = saved_errno;
    return result;
}

void reader_close(struct log_file *log)
{
    reader_suspend(log);
    VEC_EACH (&log->streams, stream)
        VEC_FREE(&stream->blocks);
    VEC_FREE(&log->streams);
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

/* Walking a stream */

void reader_start(struct log_cursor *cursor, const struct log_file *log,
                  const struct log_stream *stream)
{
    *cursor = (struct log_cursor){.log = log, .stream = stream};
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

enum log_step reader_advance(struct log_cursor *cursor)
{
    bool gap = false;
    cursor->at = cursor->end = NULL;
    while (cursor->at == cursor->end && cursor->next_block < cursor->stream->blocks.count) {
        struct log_block block;
        bool loaded =
            load_block(cursor, cursor->stream->blocks.items[cursor->next_block++], &block);
        if (!loaded || block.sequence != cursor->next_sequence || (block.flags & BLOCK_AFTER_GAP)) {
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
