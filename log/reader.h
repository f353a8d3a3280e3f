/* Reads logs, which may be cut off, damaged or still growing, and never changes them.
 *
 * Opening a log finds its blocks. A cursor then walks one stream, holding one block in memory.
 * Cursors are independent, so several threads may each walk their own over one log. */
#pragma once

#include "base/vec.h"
#include "log/format.h"

struct log_extent {
    int64_t offset; /* of the struct log_block */
    uint32_t length;
};

struct log_stream {
    uint32_t id;
    int64_t bytes;
    VEC(struct log_extent) blocks;
};

struct log_file {
    char *path;
    int fd;                   /* -1 while suspended */
    uint32_t version;         /* of its format; kept after LOG_TOO_NEW */
    int64_t size;             /* when it was opened; later growth is not seen */
    int64_t unwritten_events; /* what the process could not write, by its own count */
    int64_t damaged_bytes;    /* that belong to no block; a cut-off end is not damage */
    enum log_stop stop;
    uint32_t first_crc;             /* of its first block, which stays as the log grows */
    uint64_t digest;                /* of its header and its blocks' checksums */
    bool cut_off;                   /* it ends inside a block */
    VEC(struct log_stream) streams; /* by rising id; the first is stream 0, perhaps empty */
};

enum log_open_result {
    LOG_OPENED,
    LOG_UNREADABLE, /* errno says why */
    LOG_EMPTY,      /* shorter than its header */
    LOG_FOREIGN,    /* not a log */
    LOG_TOO_NEW,    /* a later format version */
};

/* Prints nothing. Only LOG_OPENED leaves something to close. */
enum log_open_result reader_open(struct log_file *log, const char *path);
void reader_close(struct log_file *log);

/* Gives up the file descriptor and takes it again, to bound the open files. Resume returns 0, or
 * -1 with errno. */
void reader_suspend(struct log_file *log);
int reader_resume(struct log_file *log);

struct log_cursor {
    const struct log_file *log;
    const struct log_stream *stream;
    size_t next_block;
    uint32_t next_sequence;
    bool lost; /* skipping to the next restart */
    struct log_coder coder;
    VEC(uint8_t) buffer;
    const uint8_t *at, *end;
};

enum log_step {
    STEP_RECORD,
    STEP_GAP, /* records are missing here, in unknown number: a bad block, or a drop */
    STEP_END,
};

void reader_start(struct log_cursor *cursor, const struct log_file *log,
                  const struct log_stream *stream);
void reader_stop(struct log_cursor *cursor);

/* reader_next's slow path. STEP_RECORD means that the cursor now has bytes to decode. */
enum log_step reader_advance(struct log_cursor *cursor);

/* The record's text lasts until the next call. Its fields are as the file gave them: check each
 * before using it as an index or a size. */
ALWAYS_INLINE enum log_step reader_next(struct log_cursor *cursor, struct log_record *record)
{
    if (__builtin_expect(cursor->at == cursor->end, 0)) {
        enum log_step step = reader_advance(cursor);
        if (step != STEP_RECORD)
            return step;
    }
    cursor->at = format_get_record(&cursor->coder, cursor->at, cursor->end, record);
    if (__builtin_expect(cursor->at != NULL, 1))
        return STEP_RECORD;
    cursor->at = cursor->end;
    cursor->lost = true;
    return STEP_GAP;
}
