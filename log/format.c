#include "log/format.h"

#include "log/crc.h"

#define CHECK_KIND(number, kind, type, ...)                                              \
    _Static_assert(sizeof(struct type) <= sizeof(int64_t[LOG_MAX_FIELDS]), "too large"); \
    _Static_assert((number) < LOG_OTHER_HANDLE, "the top bit of a kind is taken");
LOG_RECORDS(CHECK_KIND)

static size_t text_length(const struct log_record *record)
{
    return record->text ? strnlen(record->text, LOG_MAX_TEXT) : 0;
}

size_t format_record_bound(const struct log_record *record)
{
    bool has_text = log_shapes[record->kind].traits & HAS_TEXT;
    return LOG_MAX_PLAIN_BYTES + (has_text ? LOG_TEXT_OVERHEAD + text_length(record) : 0);
}

uint8_t *format_put_record(struct log_coder *coder, uint8_t *at, const struct log_record *record)
{
    at = format_put(coder, at, record->kind, record->ticks, record->fields);
    if (!(log_shapes[record->kind].traits & HAS_TEXT))
        return at;
    size_t length = text_length(record);
    at = format_put_number(at, (int64_t)length);
    if (length)
        memcpy(at, record->text, length);
    at[length] = 0;
    return at + length + 1;
}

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

uint32_t format_block_crc(const struct log_block *block, const void *payload)
{
    size_t covered = offsetof(struct log_block, length);
    uint32_t crc = crc_extend(0, (const char *)block + covered, sizeof *block - covered);
    return crc_extend(crc, payload, block->length);
}

struct log_block format_block(uint32_t stream, uint32_t sequence, uint32_t flags,
                              const void *payload, size_t length)
{
    struct log_block block = {LOG_BLOCK_MAGIC, 0, (uint32_t)length, stream, sequence, flags};
    block.crc = format_block_crc(&block, payload);
    return block;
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
