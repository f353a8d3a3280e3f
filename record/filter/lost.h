/* Counts the sends, receives and collectives in the chunks that a thread drops while the disk is
 * stalled. The merge pairs by counting, so with these it can go on after the gap. Only dropped
 * chunks are read, so a run whose disk keeps up pays nothing. For one thread at a time. */
#pragma once

#include "record/buffer.h"

struct lost_calls;

/* A gap begins after this chunk. NULL without memory. */
struct lost_calls *lost_begin(uint32_t stream, const uint8_t *records, size_t length);

/* Takes the gap's next chunk. */
void lost_add(struct lost_calls *lost, const uint8_t *records, size_t length);

/* If the gap would end inside a call whose arguments the merge needs, writes those to the stream's
 * new chunk, and returns true. */
bool lost_give_back(struct lost_calls *lost, struct stream *stream);

/* Gives `define` the LOG_LOST records, and frees it. */
void lost_end(struct lost_calls *lost, void (*define)(const struct log_record *record));
