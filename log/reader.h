/* Reads logs, which may be cut off, damaged or still growing, and never changes them.
 *
 * Opening a log finds its blocks. A cursor then walks one stream, holding one block in memory.
 * Cursors are independent, so several threads may each walk their own over one log.
 *
 * Records come in this build's shapes, whichever build wrote them. Kinds that it does not know are
 * skipped and counted, fields that it does not know are skipped, and what a record lacks is 0 or
 * empty. */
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

struct log_streams {
    struct log_stream *items; /* by rising id */
    size_t count, capacity;
};

/* How one log has coded one kind. */
struct log_layout {
    bool is_described; /* else a record of the kind is damage */
    bool is_usual;     /* as this build codes it */
    uint8_t traits, fields;
};

struct log_file {
    char *path;
    int fd;                   /* -1 while suspended */
    uint32_t version;         /* of its format; kept after LOG_TOO_NEW */
    int64_t size;             /* when it was opened; later growth is not seen */
    int64_t unwritten_events; /* what the process could not write, by its own count */
    int64_t damaged_bytes;    /* that belong to no block; a cut-off end is not damage */
    enum log_stop stop;
    uint32_t first_crc; /* of the first block after the shapes, which stays as the log grows */
    uint64_t digest;    /* of its header and its blocks' checksums */
    bool cut_off;       /* it ends inside a block */
    struct log_layout *layouts; /* by kind */
    struct log_streams streams; /* the first is stream 0, perhaps empty */
    struct log_streams blobs;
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

/* The bytes of a blob, for the caller to free. NULL if the log lacks it, or any part of it. The
 * log must not be suspended. */
void *reader_blob(const struct log_file *log, int64_t id, size_t *size);

struct log_cursor {
    const struct log_file *log;
    const struct log_stream *stream;
    const struct log_layout *layouts;
    int64_t unknown_records; /* skipped so far: a later mpiprof wrote them */
    size_t next_block;
    uint32_t next_sequence;
    bool lost;           /* skipping to the next restart */
    bool has_met_damage; /* a gap so far was not one that the writer made */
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

/* reader_next's slow path: the end of a block, or a record that is not coded as usual. */
enum log_step reader_next_slowly(struct log_cursor *cursor, struct log_record *record);

/* After bytes that are no record. Returns STEP_GAP. */
enum log_step reader_lose_block(struct log_cursor *cursor);

/* The record's array and text last until the next call. Its fields are as the file gave them: check
 * each before using it as an index or a size. */
ALWAYS_INLINE enum log_step reader_next(struct log_cursor *cursor, struct log_record *record)
{
    const uint8_t *at = cursor->at, *end = cursor->end;
    if (__builtin_expect(at == end, 0))
        return reader_next_slowly(cursor, record);
    const enum log_kind kind = (enum log_kind)(*at % LOG_OTHER_HANDLE);
    const struct log_layout layout = cursor->layouts[kind];
    if (__builtin_expect(!layout.is_usual, 0))
        return reader_next_slowly(cursor, record);
    record->kind = kind;
    at = format_get_fields(&cursor->coder, at + 1, end, layout.traits, layout.fields,
                           *at >= LOG_OTHER_HANDLE, record);
    cursor->at = at ? format_get_tail(at, end, layout.traits, record) : NULL;
    return __builtin_expect(cursor->at != NULL, 1) ? STEP_RECORD : reader_lose_block(cursor);
}
