#include "log/format.h"

#include "arch/arch.h"

#define CHECK_KIND(number, kind, type, ...)                                              \
    _Static_assert(sizeof(struct type) <= sizeof(int64_t[LOG_MAX_FIELDS]), "too large"); \
    _Static_assert((number) > LOG_LONG_KIND && (number) < LOG_MAX_KINDS, "no number for a kind");
LOG_RECORDS(CHECK_KIND)

/* Records */

static size_t text_length(const struct log_record *record)
{
    return record->text ? strnlen(record->text, LOG_MAX_TEXT) : 0;
}

size_t format_record_bound(const struct log_record *record)
{
    enum { SIZE_BYTES = 9 };
    unsigned traits = log_shapes[record->kind].traits;
    return LOG_MAX_PLAIN_BYTES + (traits & HAS_ARRAY ? SIZE_BYTES + record->array.size : 0) +
           (traits & HAS_TEXT ? SIZE_BYTES + text_length(record) + 1 : 0);
}

static uint8_t *put_sized(uint8_t *at, const void *bytes, size_t size)
{
    at = format_put_number(at, (int64_t)size);
    if (size)
        memcpy(at, bytes, size);
    return at + size;
}

uint8_t *format_put_record(struct log_coder *coder, uint8_t *at, const struct log_record *record)
{
    unsigned traits = log_shapes[record->kind].traits;
    at = format_put(coder, at, record->kind, record->ticks, record->fields);
    if (traits & HAS_ARRAY)
        at = put_sized(at, record->array.bytes, record->array.size);
    if (traits & HAS_TEXT) {
        at = put_sized(at, record->text, text_length(record));
        *at++ = 0;
    }
    return at;
}

struct log_array format_pack_array(uint8_t *bytes, const int64_t *numbers, size_t count)
{
    uint8_t *at = bytes;
    uint64_t last = 0;
    for (size_t i = 0; i < count && i < LOG_MAX_ARRAY; i++) {
        at = format_put_number(at, (int64_t)((uint64_t)numbers[i] - last));
        last = (uint64_t)numbers[i];
    }
    return (struct log_array){bytes, (size_t)(at - bytes)};
}

int format_unpack_array(struct log_array array, int64_t numbers[LOG_MAX_ARRAY])
{
    uint64_t last = 0;
    size_t used = 0;
    int count = 0;
    while (used < array.size && count < LOG_MAX_ARRAY) {
        int64_t difference;
        used = (size_t)(format_get_number(array.bytes + used, &difference) - array.bytes);
        numbers[count++] = (int64_t)(last += (uint64_t)difference);
    }
    return used == array.size ? count : -1;
}

int64_t format_count_events(const uint8_t *records, size_t length)
{
    struct log_coder coder = {0};
    struct log_record record = {0};
    const uint8_t *at = records, *end = records + length;
    int64_t events = 0;
    while (at < end && (at = format_get_record(&coder, at, end, &record))) {
        if (record.kind == LOG_POLLS)
            events += record.polls.calls;
        else if (log_shapes[record.kind].traits & IS_EVENT)
            events++;
    }
    return events;
}

/* Checksums */

/* Polynomials have their lowest term in the highest bit. The second is x to the power of the bits
 * in a stripe, modulo the first. */
static const uint32_t polynomial = 0x82f63b78, stripe_factor = 0x28461564;
#define STRIPE_WORDS ((size_t)1024)

static uint32_t times_x(uint32_t crc)
{
    return crc >> 1 ^ (polynomial & -(crc & 1));
}

/* What a stripe of zeros would make of it. */
static uint32_t past_stripe(uint32_t crc)
{
    uint32_t product = 0;
    for (int bit = 31; bit >= 0; bit--, crc = times_x(crc))
        product ^= crc & -(stripe_factor >> bit & 1);
    return product;
}

static uint64_t word_at(const uint8_t *bytes, size_t index)
{
    uint64_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

/* The instruction takes three cycles, but another can start in each. */
ARCH_CRC_TARGET static uint32_t by_words(uint32_t crc, const uint8_t *bytes, size_t words)
{
    size_t i = 0;
    for (; i + 3 * STRIPE_WORDS <= words; i += 2 * STRIPE_WORDS) {
        uint32_t second = 0, third = 0;
        for (size_t end = i + STRIPE_WORDS; i < end; i++) {
            crc = arch_crc_word(crc, word_at(bytes, i));
            second = arch_crc_word(second, word_at(bytes, i + STRIPE_WORDS));
            third = arch_crc_word(third, word_at(bytes, i + 2 * STRIPE_WORDS));
        }
        crc = past_stripe(past_stripe(crc) ^ second) ^ third;
    }
    for (; i < words; i++)
        crc = arch_crc_word(crc, word_at(bytes, i));
    return crc;
}

uint32_t format_crc(uint32_t crc, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    size_t words = arch_has_crc() ? length / 8 : 0;
    crc = by_words(~crc, bytes, words);
    for (size_t i = words * 8; i < length; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = times_x(crc);
    }
    return ~crc;
}

/* Blocks */

struct log_header format_header(int64_t unwritten_events, enum log_stop stop)
{
    struct log_header header = {.version = LOG_VERSION,
                                .stop = (uint16_t)stop,
                                .stop_check = (uint16_t)~stop,
                                .unwritten_events = unwritten_events,
                                .unwritten_check = ~unwritten_events};
    memcpy(header.magic, LOG_MAGIC, sizeof header.magic);
    return header;
}

size_t format_put_shapes(uint8_t payload[LOG_MAX_SHAPES_BYTES])
{
    int64_t numbers[SHAPE_ITEMS * LOG_MAX_KINDS], *shape = numbers;
    uint8_t packed[LOG_MAX_SHAPES_BYTES];
    for (int kind = 0; kind < LOG_MAX_KINDS; kind++) {
        if (!log_shapes[kind].known)
            continue;
        shape[SHAPE_KIND] = kind;
        shape[SHAPE_TRAITS] = log_shapes[kind].traits & LOG_CODING_TRAITS;
        shape[SHAPE_FIELDS] = log_shapes[kind].fields;
        shape += SHAPE_ITEMS;
    }
    struct log_record record = {
        .kind = LOG_SHAPES, .array = format_pack_array(packed, numbers, (size_t)(shape - numbers))};
    return (size_t)(format_put_record(&(struct log_coder){0}, payload, &record) - payload);
}

uint32_t format_block_crc(const struct log_block *block, const void *payload)
{
    size_t covered = offsetof(struct log_block, length);
    uint32_t crc = format_crc(0, (const char *)block + covered, sizeof *block - covered);
    return format_crc(crc, payload, block->length);
}

struct log_block format_block(uint32_t stream, uint32_t sequence, uint32_t flags,
                              const void *payload, size_t length)
{
    struct log_block block = {LOG_BLOCK_MAGIC, 0, (uint32_t)length, stream, sequence, flags};
    block.crc = format_block_crc(&block, payload);
    return block;
}
