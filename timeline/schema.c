#include "timeline/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define TABLE_NAME(table, name, maker) name,
const char *const schema_tables[TABLE_COUNT] = {TIMELINE(TABLE_NAME, SCHEMA_SKIP)};

#define TABLE_MAKER(table, name, maker) maker,
const enum table_maker schema_makers[TABLE_COUNT] = {TIMELINE(TABLE_MAKER, SCHEMA_SKIP)};

#define KIND_I8 TYPE_I8
#define KIND_I32 TYPE_I32
#define KIND_I64 TYPE_I64
#define KIND_F64 TYPE_F64
#define KIND_STRING TYPE_STRING
#define KIND_WORD(vocabulary) TYPE_STRING, .words = WORDS_##vocabulary
#define KIND_UNIT(type, name) TYPE_##type, .unit = (name)
#define KIND_BYTES TYPE_I64, .unit = "bytes"
#define KIND_TIME TYPE_I64, MEANS_TIME, .unit = "ns"
#define KIND_DURATION TYPE_I64, MEANS_DURATION, .unit = "ns"
#define KIND_SUM_NS TYPE_I64, MEANS_SUM_NS, .unit = "ns"
#define KIND_ROW(table) TYPE_I64, MEANS_ROW, TABLE_##table
#define KIND_ROW32(table) TYPE_I32, MEANS_ROW, TABLE_##table
#define KIND_RANK TYPE_I32, MEANS_ROW, TABLE_RANKS
#define KIND_OWN_RANK TYPE_I32, MEANS_OWN_RANK, TABLE_RANKS
#define KIND_FIRST_ROW(table) TYPE_I64, MEANS_FIRST_ROW, TABLE_##table

#define COLUMN_SCHEMA(table, column, name, kind) {TABLE_##table, name, KIND_##kind},
const struct column_schema schema_columns[COLUMN_COUNT] = {TIMELINE(SCHEMA_SKIP, COLUMN_SCHEMA)};

struct column_span schema_columns_of(enum table table)
{
    struct column_span span = {0};
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (schema_columns[column].table == table && !span.count++)
            span.first = column;
    return span;
}

char *schema_path_for(const char *folder)
{
    int length = (int)strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    char *real = length && folder[length - 1] == '.' ? realpath(folder, NULL) : NULL;
    char *path = real ? memory_format("%s.h5", real) : memory_format("%.*s.h5", length, folder);
    free(real);
    return path;
}
