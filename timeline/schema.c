#include "timeline/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define TABLE_NAME(table, name) name,
const char *const schema_tables[TABLE_COUNT] = {TIMELINE_TABLES(TABLE_NAME)};

#define COLUMN_SCHEMA(table, column, name, type) {TABLE_##table, TYPE_##type, name},
const struct column_schema schema_columns[COLUMN_COUNT] = {TIMELINE_COLUMNS(COLUMN_SCHEMA)};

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
