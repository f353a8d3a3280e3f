/* How records become bytes. Little-endian throughout.
 *
 * A log is a `struct log_header` and then blocks. A block is a `struct log_block` and whole records
 * of one stream, or a part of a blob. A record is, in this order:
 *
 *   its kind     one byte; from 128 on, LOG_LONG_KIND and then that byte
 *   its ticks    if timed: the difference from the stream's last
 *   its fields
 *   its array    if any: the size in bytes, then each number's difference from the one before
 *   its text     if any: the length, the bytes and a 0
 *
 * Numbers are zigzag-coded varints of 1 to 9 bytes, whose first byte's trailing zeros give the
 * length. A record has no length of its own: the first block, a LOG_SHAPES, says which of these
 * parts each kind has, and how many fields.
 *
 * A handle is stored as its difference from the last. An MPI's send and receive handles lie far
 * apart, so a stream remembers two: LOG_OTHER_HANDLE in the kind's byte swaps them first.
 *
 * Any prefix of a log is valid, and only the header is ever written twice. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "log/records.h"

#define LOG_SUFFIX ".mplog"
#define LOG_MAGIC "mpiprof\n"

enum {
    LOG_VERSION = 2,
    LOG_BLOCK_MAGIC = 0x4b4c42a7,
    LOG_MAX_PAYLOAD = 1 << 20,
    LOG_MAX_PLAIN_BYTES = 2 + 9 * (1 + LOG_MAX_FIELDS), /* of a record without array or text */
    LOG_MAX_ARRAY_BYTES = 9 * LOG_MAX_ARRAY,
    LOG_MAX_SHAPES_BYTES = LOG_MAX_PLAIN_BYTES + SHAPE_ITEMS * 2 * LOG_MAX_KINDS,
    LOG_LONG_KIND = 0,
    LOG_OTHER_HANDLE = 128,
    LOG_PADDING = 9, /* coding reads and writes up to so many bytes past the data */
};

/* Why the process wrote no more of a log, though it ran on. Part of the format: append only. */
enum log_stop {
    STOP_NONE,
    STOP_WRITE_ERROR,
    STOP_DISK_FULL,
    STOP_QUOTA,
    STOP_SIZE_LIMIT,
    STOP_COUNT
};

/* It is rewritten in place, which works even on a full disk. A check is its field's complement. */
struct log_header {
    char magic[8];
    uint32_t version;
    uint16_t stop, stop_check;
    int64_t unwritten_events, unwritten_check;
};

enum log_block_flag {
    BLOCK_RESTART = 1,   /* the stream's last ticks and handles are 0 at this block's start */
    BLOCK_AFTER_GAP = 2, /* the process dropped records of this stream just before it */
    BLOCK_OF_BLOB = 4,   /* it holds bytes of the blob with the id `stream`, and no records */
    BLOCK_ENDS_BLOB = 8,
};

struct log_block {
    uint32_t magic;
    uint32_t crc; /* CRC-32C of the rest of this struct and the payload */
    uint32_t length;
    uint32_t stream;
    uint32_t sequence; /* counts the stream's blocks from 0 */
    uint32_t flags;
};

/* What the coding of a stream remembers. */
struct log_coder {
    uint64_t ticks, handle, other_handle;
};

struct log_shape {
    uint8_t known, traits, fields;
    uint8_t record_class; /* enum log_class */
    uint8_t windows;      /* enum log_window_policy */
    uint8_t totals;       /* enum log_total_kind */
};

#define LOG_SHAPE(number, kind, type, member, class, windows, totals, traits)    \
    [number] = {1,                                                               \
                traits,                                                          \
                ((traits)&IS_EMPTY) ? 0 : sizeof(struct type) / sizeof(int64_t), \
                CLASS_##class,                                                   \
                KEEP_##windows,                                                  \
                TOTAL_##totals},

/* Here, not in a .c file, so that coding a constant kind compiles to straight-line code. */
static const struct log_shape log_shapes[LOG_MAX_KINDS] = {LOG_RECORDS(LOG_SHAPE)};

/* When a timed record is over. */
static inline int64_t format_end_ticks(const struct log_record *record)
{
    bool lasts = log_shapes[record->kind].traits & HAS_DURATION;
    return (int64_t)((uint64_t)record->ticks + (uint64_t)(lasts ? record->fields[0] : 0));
}

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE uint8_t *format_put_any(uint8_t *at, int64_t number)
{
    uint64_t zigzag = ((uint64_t)number << 1) ^ (uint64_t)(number >> 63);
    if (__builtin_expect(zigzag >> 56 != 0, 0)) {
        *at = 0;
        memcpy(at + 1, &zigzag, 8);
        return at + 9;
    }
    unsigned extra = (unsigned)(63 - __builtin_clzll(zigzag | 1)) * 37 >> 8; /* the top bit / 7 */
    uint64_t word = (zigzag << 1 | 1) << extra;
    memcpy(at, &word, 8);
    return at + extra + 1;
}

/* The usual lengths come by branches, so that the processor can go on before it has the number. A
 * time takes two bytes at least: it would flicker between one and two. */
ALWAYS_INLINE uint8_t *format_put_ticks(uint8_t *at, int64_t ticks)
{
    if (__builtin_expect((uint64_t)ticks >= 1 << 13, 0))
        return format_put_any(at, ticks);
    memcpy(at, &(uint16_t){(uint16_t)(8 * ticks + 2)}, 2);
    return at + 2;
}

ALWAYS_INLINE uint8_t *format_put_number(uint8_t *at, int64_t number)
{
    if (__builtin_expect((uint64_t)number >= 64, 0))
        return format_put_any(at, number);
    *at = (uint8_t)(4 * number + 1);
    return at + 1;
}

ALWAYS_INLINE const uint8_t *format_get_number(const uint8_t *at, int64_t *number)
{
    uint64_t zigzag;
    unsigned length = 9;
    memcpy(&zigzag, at + !*at, 8);
    if (*at) {
        length = (unsigned)__builtin_ctz(*at) + 1;
        zigzag = zigzag << (64 - 8 * length) >> (64 - 7 * length);
    }
    *number = (int64_t)((zigzag >> 1) ^ -(zigzag & 1));
    return at + length;
}

ALWAYS_INLINE void format_swap_handles(struct log_coder *coder)
{
    uint64_t last = coder->handle;
    coder->handle = coder->other_handle;
    coder->other_handle = last;
}

ALWAYS_INLINE bool format_is_far(uint64_t handle, uint64_t from)
{
    return handle - from + (1 << 20) >= 1 << 21;
}

/* Codes all of a record but its array and its text. `fields` points to the kind's struct. */
ALWAYS_INLINE uint8_t *format_put(struct log_coder *coder, uint8_t *at, enum log_kind kind,
                                  int64_t ticks, const void *fields)
{
    const struct log_shape shape = log_shapes[kind];
    struct log_coder last = *coder;
    bool swaps = false;
    if (shape.traits & HAS_HANDLE) {
        memcpy(&coder->handle, fields, sizeof coder->handle);
        swaps = format_is_far(coder->handle, last.handle);
        if (swaps) {
            format_swap_handles(&last);
            coder->other_handle = last.other_handle;
        }
    }
    const bool is_long = (int)kind >= LOG_OTHER_HANDLE;
    *at++ = (uint8_t)((is_long ? LOG_LONG_KIND : kind) + (swaps ? LOG_OTHER_HANDLE : 0));
    if (is_long)
        *at++ = (uint8_t)kind;
    if (shape.traits & IS_TIMED) {
        at = format_put_ticks(at, (int64_t)((uint64_t)ticks - last.ticks));
        coder->ticks = (uint64_t)ticks;
    }
    if (!fields)
        return at;
#pragma GCC unroll 4
    for (size_t i = 0; i < shape.fields; i++) {
        uint64_t field;
        memcpy(&field, (const char *)fields + i * sizeof field, sizeof field);
        if (i == 0 && (shape.traits & HAS_HANDLE))
            field -= last.handle;
        at = format_put_number(at, (int64_t)field);
    }
    return at;
}

/* The most bytes that format_put_record may touch. */
size_t format_record_bound(const struct log_record *record);

uint8_t *format_put_record(struct log_coder *coder, uint8_t *at, const struct log_record *record);

/* Codes the first LOG_MAX_ARRAY numbers into `bytes`, which need room for 9 each. Neighbours that
 * lie close, as the addresses of a call stack do, take little. */
struct log_array format_pack_array(uint8_t *bytes, const int64_t *numbers, size_t count);

/* For the array of a decoded record. Returns the count, or -1 if the bytes are no array. */
int format_unpack_array(struct log_array array, int64_t numbers[LOG_MAX_ARRAY]);

/* Decoding. Each step reads from `at`, before `end`, after which LOG_PADDING bytes must be
 * readable. It returns where the next part begins, or NULL if the bytes are no record. */

/* The kind, which may be one that enum log_kind lacks. */
ALWAYS_INLINE const uint8_t *format_get_kind(const uint8_t *at, const uint8_t *end,
                                             struct log_record *record, bool *swaps)
{
    *swaps = *at >= LOG_OTHER_HANDLE;
    record->kind = (enum log_kind)(*at++ % LOG_OTHER_HANDLE);
    if (__builtin_expect((int)record->kind != LOG_LONG_KIND, 1))
        return at;
    record->kind = (enum log_kind)at[0];
    return at < end ? at + 1 : NULL;
}

/* The ticks, and so many fields, at most LOG_MAX_FIELDS. */
ALWAYS_INLINE const uint8_t *format_get_fields(struct log_coder *coder, const uint8_t *at,
                                               const uint8_t *end, unsigned traits, size_t fields,
                                               bool swaps, struct log_record *record)
{
    if (swaps && !(traits & HAS_HANDLE))
        return NULL;
    if (swaps)
        format_swap_handles(coder);
    if (traits & IS_TIMED) {
        int64_t ticks;
        at = format_get_number(at, &ticks);
        record->ticks = (int64_t)(coder->ticks += (uint64_t)ticks);
    }
    for (size_t i = 0; i < fields && at <= end; i++)
        at = format_get_number(at, &record->fields[i]);
    if (at > end)
        return NULL;
    if (traits & HAS_HANDLE)
        record->fields[0] = (int64_t)(coder->handle += (uint64_t)record->fields[0]);
    return at;
}

/* The array and the text, which then point into the bytes. */
ALWAYS_INLINE const uint8_t *format_get_tail(const uint8_t *at, const uint8_t *end, unsigned traits,
                                             struct log_record *record)
{
    int64_t size;
    if (!(traits & (HAS_ARRAY | HAS_TEXT)))
        return at;
    if (traits & HAS_ARRAY) {
        at = format_get_number(at, &size);
        if (at > end || size < 0 || size > end - at || size > LOG_MAX_ARRAY_BYTES)
            return NULL;
        record->array = (struct log_array){at, (size_t)size};
        at += size;
    }
    if (traits & HAS_TEXT) {
        at = format_get_number(at, &size);
        if (at > end || size < 0 || size >= end - at || at[size])
            return NULL;
        record->text = (const char *)at;
        at += size + 1;
    }
    return at;
}

/* A whole record that this very build has coded. Those of a file go through log/reader.h. */
ALWAYS_INLINE const uint8_t *format_get_record(struct log_coder *coder, const uint8_t *at,
                                               const uint8_t *end, struct log_record *record)
{
    bool swaps;
    at = format_get_kind(at, end, record, &swaps);
    const struct log_shape shape = log_shapes[record->kind];
    if (!at || !shape.known)
        return NULL;
    at = format_get_fields(coder, at, end, shape.traits, shape.fields, swaps, record);
    return at ? format_get_tail(at, end, shape.traits, record) : NULL;
}

/* Blocks */

struct log_header format_header(int64_t unwritten_events, enum log_stop stop);

/* Codes the payload of a log's first block, and returns its length. */
size_t format_put_shapes(uint8_t payload[LOG_MAX_SHAPES_BYTES]);

/* CRC-32C (Castagnoli), by the processor's instruction where it has one. Start with crc = 0. */
uint32_t format_crc(uint32_t crc, const void *data, size_t length);

/* The checksum that belongs in a block with this payload. */
uint32_t format_block_crc(const struct log_block *block, const void *payload);

/* The block that goes before this payload. */
struct log_block format_block(uint32_t stream, uint32_t sequence, uint32_t flags,
                              const void *payload, size_t length);

/* How many events a run of whole, padded records holds: for counting a loss. */
int64_t format_count_events(const uint8_t *records, size_t length);
