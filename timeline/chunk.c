/* Shuffling puts byte 0 of all values first, then byte 1, and so on. Of these planes most hold one
 * byte throughout, and a few (the low bytes of times) are noise. Deflate blocks can be strung
 * together, so each plane is treated in the way that suits it. That is faster than even libdeflate
 * on the whole chunk, for nearly the same size. */
#include "timeline/chunk.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/memory.h"

enum { MAX_PIECE = CHUNK_ROWS + CHUNK_ROWS / 8 + 64, SAMPLE_BYTES = 3072 };

enum method { BY_MATCHES, BY_RUNS, BY_STORING, METHOD_COUNT };

static const struct {
    int level, strategy;
} methods[METHOD_COUNT] = {
    [BY_MATCHES] = {CHUNK_DEFLATE_LEVEL, Z_DEFAULT_STRATEGY},
    [BY_RUNS] = {CHUNK_DEFLATE_LEVEL, Z_RLE},
    [BY_STORING] = {0, Z_DEFAULT_STRATEGY},
};

/* A plane as whole deflate blocks, which refer to nothing before them. */
struct deflated_plane {
    uint8_t *bytes;
    size_t size, plain_size;
    uLong checksum;
};

struct chunk_encoder {
    z_stream streams[METHOD_COUNT];
    struct deflated_plane constants[256]; /* by their byte */
    uint8_t plane[CHUNK_ROWS], piece[MAX_PIECE], chunk[sizeof(int64_t) * MAX_PIECE + 8];
};

struct chunk_encoder *chunk_encoder_new(void)
{
    enum { RAW_32K_WINDOW = -15, MEMORY_LEVEL = 8 };
    struct chunk_encoder *encoder = memory_zeroed(1, sizeof *encoder);
    for (size_t i = 0; i < METHOD_COUNT; i++)
        if (deflateInit2(&encoder->streams[i], methods[i].level, Z_DEFLATED, RAW_32K_WINDOW,
                         MEMORY_LEVEL, methods[i].strategy) != Z_OK)
            memory_checked(NULL);
    return encoder;
}

void chunk_encoder_free(struct chunk_encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t i = 0; i < METHOD_COUNT; i++)
        deflateEnd(&encoder->streams[i]);
    for (size_t i = 0; i < COUNT_OF(encoder->constants); i++)
        free(encoder->constants[i].bytes);
    free(encoder);
}

/* The result lasts until the next call. */
static struct deflated_plane deflate_piece(struct chunk_encoder *encoder, enum method method,
                                           uint8_t *plain, size_t size)
{
    z_stream *stream = &encoder->streams[method];
    deflateReset(stream);
    stream->next_in = plain;
    stream->avail_in = (unsigned)size;
    stream->next_out = encoder->piece;
    stream->avail_out = MAX_PIECE;
    deflate(stream, Z_SYNC_FLUSH);
    return (struct deflated_plane){encoder->piece, stream->total_out, size,
                                   adler32(1, plain, (unsigned)size)};
}

static struct deflated_plane constant_piece(struct chunk_encoder *encoder, uint8_t byte,
                                            size_t length)
{
    struct deflated_plane *kept = &encoder->constants[byte];
    if (kept->plain_size != length) {
        memset(encoder->plane, byte, length);
        struct deflated_plane made = deflate_piece(encoder, BY_RUNS, encoder->plane, length);
        made.bytes = memcpy(memory_resize(kept->bytes, made.size, 1), made.bytes, made.size);
        *kept = made;
    }
    return *kept;
}

/* Searching for matches is slow just where it finds none, so a sample decides. */
static enum method choose_method(struct chunk_encoder *encoder, size_t count)
{
    if (count < 4 * SAMPLE_BYTES)
        return BY_MATCHES;
    size_t size = deflate_piece(encoder, BY_MATCHES, encoder->plane + count / 2, SAMPLE_BYTES).size;
    return size < SAMPLE_BYTES / 3 ? BY_MATCHES : size < SAMPLE_BYTES ? BY_RUNS : BY_STORING;
}

static struct deflated_plane varied_piece(struct chunk_encoder *encoder,
                                          const int64_t *restrict values, size_t count,
                                          size_t length, size_t shift)
{
    uint8_t *restrict plane = encoder->plane;
    for (size_t i = 0; i < count; i++)
        plane[i] = (uint8_t)((uint64_t)values[i] >> shift);
    memset(plane + count, 0, length - count);
    return deflate_piece(encoder, choose_method(encoder, count), encoder->plane, length);
}

static uint64_t changing_bits(const int64_t *values, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)(values[i] ^ values[0]);
    return bits;
}

struct chunk_bytes chunk_encode(struct chunk_encoder *encoder, enum column column,
                                const int64_t *values, size_t count, size_t length)
{
    static const uint8_t zlib_header[] = {0x78, 0x01}, empty_last_block[] = {0x03, 0x00};
    uint64_t changing = changing_bits(values, count);
    uint8_t *at = mempcpy(encoder->chunk, zlib_header, sizeof zlib_header);
    uLong checksum = 1;
    for (size_t shift = 0; shift < 8 * schema_type_bytes(schema_columns[column].type); shift += 8) {
        struct deflated_plane piece =
            (uint8_t)(changing >> shift)
                ? varied_piece(encoder, values, count, length, shift)
                : constant_piece(encoder, (uint8_t)((uint64_t)values[0] >> shift), length);
        at = mempcpy(at, piece.bytes, piece.size);
        checksum = adler32_combine(checksum, piece.checksum, (z_off_t)length);
    }
    at = mempcpy(at, empty_last_block, sizeof empty_last_block);
    for (int shift = 24; shift >= 0; shift -= 8)
        *at++ = (uint8_t)(checksum >> shift);
    return (struct chunk_bytes){encoder->chunk, (size_t)(at - encoder->chunk)};
}
