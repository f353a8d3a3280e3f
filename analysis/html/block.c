#include "analysis/html/block.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>

void bytes_put_number(struct block_bytes *bytes, int64_t number)
{
    uint64_t left = number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
    for (; left >= 0x80; left >>= 7)
        VEC_PUSH(bytes, (uint8_t)(left | 0x80));
    VEC_PUSH(bytes, (uint8_t)left);
}

void numbers_put(struct numbers *numbers, int64_t value)
{
    bytes_put_number(&numbers->bytes, numbers->differences ? value - numbers->last : value);
    numbers->last = value;
    numbers->count++;
}

void bytes_put_table(struct block_bytes *bytes, struct track_key key, struct numbers *columns,
                     int count)
{
    int64_t head[] = {key.kind, key.place, key.device, key.level, columns[0].count, count};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        bytes_put_number(bytes, head[i]);
    for (struct numbers *column = columns; column < columns + count; column++) {
        bytes_put_number(bytes, column->differences);
        bytes_put_number(bytes, column->bytes.count);
        VEC_RESERVE(bytes, bytes->count + column->bytes.count);
        if (column->bytes.count)
            memcpy(bytes->items + bytes->count, column->bytes.items, column->bytes.count);
        bytes->count += column->bytes.count;
        VEC_FREE(&column->bytes);
    }
}

void block_write_base64(FILE *out, const void *bytes, size_t count)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < count; at += 3) {
        uint8_t three[3] = {0};
        size_t taken = count - at < 3 ? count - at : 3;
        memcpy(three, (const uint8_t *)bytes + at, taken);
        unsigned bits = three[0] << 16 | three[1] << 8 | three[2];
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= taken ? digits[bits >> (18 - 6 * i) & 63] : '=', out);
    }
}

void block_write(FILE *out, const char *name, int64_t number, const void *bytes, size_t count)
{
    uLongf packed_count = compressBound(count);
    uint8_t *packed = memory_resize(NULL, packed_count, 1);
    /* With that much room it can fail only for want of memory. */
    packed = memory_checked(compress(packed, &packed_count, bytes, count) == Z_OK ? packed : NULL);
    fprintf(out, "<script type=\"text/plain\" id=\"block-%s", name);
    if (number >= 0)
        fprintf(out, "-%" PRId64, number);
    fputs("\">", out);
    block_write_base64(out, packed, packed_count);
    fputs("</script>\n", out);
    free(packed);
}

FILE *draft_open(struct draft *draft)
{
    return draft->stream = memory_checked(open_memstream(&draft->text, &draft->length));
}

void draft_close(struct draft *draft)
{
    bool failed = ferror(draft->stream);
    if (fclose(draft->stream) || failed)
        memory_checked(NULL);
}

void draft_write_block(struct draft *draft, const char *name, FILE *out)
{
    draft_close(draft);
    block_write(out, name, -1, draft->text, draft->length);
    free(draft->text);
}
