/* The page's data travels in blocks: bytes, deflated, then base64. So no text of a user's ever
 * stands in the markup, and the viewer unpacks each block only when it needs it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/vec.h"

struct block_bytes {
    uint8_t *items;
    size_t count, capacity;
};

/* A number of either sign: zigzag, then 7 bits a byte with the lowest first. */
void bytes_put_number(struct block_bytes *bytes, int64_t number);

/* A column of numbers. A zeroed one is empty, and stores its values as they are. */
struct numbers {
    struct block_bytes bytes;
    int64_t last;
    int64_t count;
    int differences; /* 1: each is stored as its step from the one before */
};

void numbers_put(struct numbers *numbers, int64_t value);

/* What says which track a table of columns is. */
struct track_key {
    int64_t kind, place, device, level;
};

/* Appends columns of equal length, and frees them. */
void bytes_put_table(struct block_bytes *bytes, struct track_key key, struct numbers *columns,
                     int count);

void block_write_base64(FILE *out, const void *bytes, size_t count);

/* Writes an element with the id "block-NAME", or "block-NAME-NUMBER" unless that is -1. */
void block_write(FILE *out, const char *name, int64_t number, const void *bytes, size_t count);

/* Text that is gathered in memory, through the stream that draft_open() returns. */
struct draft {
    FILE *stream;
    char *text; /* these two: once it is closed. The caller frees the text. */
    size_t length;
};

FILE *draft_open(struct draft *draft);
void draft_close(struct draft *draft);

/* Closes the draft, writes it as a block, and frees it. */
void draft_write_block(struct draft *draft, const char *name, FILE *out);
