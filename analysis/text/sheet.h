/* Tables of results, described once and printed as text, JSON or CSV. A sheet says where a list of
 * structs lies in some larger struct, and which of their members to print. */
#pragma once

#include <stddef.h>

#include "analysis/text/json.h"

enum field_kind {
    FIELD_TEXT,   /* const char * */
    FIELD_FLAG,   /* bool */
    FIELD_NUMBER, /* int64_t, as are the next four: a rank or an index; -1 is none */
    FIELD_COUNT,
    FIELD_BYTES,
    FIELD_TIME,
    FIELD_TIME_CHANGE,
    FIELD_FRACTION, /* double, as are the next two; NaN is none */
    FIELD_CHANGE,
    FIELD_REAL,
};

struct field {
    const char *key, *heading; /* a field with no heading is left out of text */
    enum field_kind kind;
    size_t offset;
    bool optional; /* text leaves it out if it is empty or 0 in every row */
};

struct sheet {
    const char *name; /* "a.b" goes inside the single row "a" before it */
    const char *title;
    const struct field *fields; /* ending with a zeroed one */
    size_t offset, row_size;    /* of a VEC; or with size 0, of a single row */
};

// clang-format off
#define FIELD(type, key, heading, kind, member) {key, heading, FIELD_##kind, offsetof(struct type, member)}
#define OPTIONAL_FIELD(type, key, heading, kind, member) {key, heading, FIELD_##kind, offsetof(struct type, member), true}
#define SHEET_LIST(type, member) offsetof(struct type, member), sizeof *((struct type *)0)->member.items
#define SHEET_ROW(type, member) offsetof(struct type, member), 0
// clang-format on

/* Sheets, ending with a zeroed one, and the struct that they describe. */
struct book {
    const struct sheet *sheets;
    const void *data;
};

struct sheet_rows {
    const char *items;
    size_t count;
};

struct sheet_rows sheet_rows(struct book book, const struct sheet *sheet);

/* The sheet of that name, or NULL. */
const struct sheet *book_find(const struct sheet *sheets, const char *name);

/* As members of the object that is open. */
void book_write_json(struct book book, struct json *json);
void sheet_write_json(struct book book, const struct sheet *sheet, struct json *json);

/* A header and the rows. For a whole book, each begins with the sheet's name, and an empty line
 * parts the sheets. */
void book_write_csv(struct book book, FILE *out);
void sheet_write_csv(struct book book, const struct sheet *sheet, FILE *out);

/* An aligned table. Prints nothing if there are no rows. */
void sheet_write_text(struct book book, const struct sheet *sheet, size_t most_rows, FILE *out);

#define FIELD_VALUE(type, field, row) (*(type const *)((row) + (field)->offset))
