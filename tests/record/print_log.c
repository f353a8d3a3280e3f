/* print_log LOG [BLOB...]: prints what the reader makes of a log, as one JSON value a line, and
 * writes the blobs with those ids to blob-ID. */
#include <inttypes.h>
#include <stdio.h>

#include "log/reader.h"

static void print_numbers(const char *name, const int64_t *numbers, int count)
{
    printf(", \"%s\": %s", name, count < 0 ? "null" : "[");
    for (int i = 0; i < count; i++)
        printf("%s%" PRId64, i ? ", " : "", numbers[i]);
    printf("%s", count < 0 ? "" : "]");
}

static void print_record(const struct log_record *record)
{
    const struct log_shape shape = log_shapes[record->kind];
    int64_t numbers[LOG_MAX_ARRAY];
    printf(", \"kind\": %d", record->kind);
    if (shape.traits & IS_TIMED)
        printf(", \"ticks\": %" PRId64, record->ticks);
    print_numbers("fields", record->fields, shape.fields);
    if (shape.traits & HAS_ARRAY)
        print_numbers("array", numbers, format_unpack_array(record->array, numbers));
    if (!(shape.traits & HAS_TEXT))
        return;
    printf(", \"text\": \"");
    for (const char *at = record->text; *at; at++)
        printf("\\u%04x", (unsigned char)*at);
    putchar('"');
}

static void print_stream(const struct log_file *log, const struct log_stream *stream)
{
    struct log_cursor cursor;
    struct log_record record = {.text = ""};
    reader_start(&cursor, log, stream);
    for (enum log_step step; (step = reader_next(&cursor, &record)) != STEP_END; puts("}")) {
        printf("{\"stream\": %" PRIu32, stream->id);
        if (step == STEP_RECORD)
            print_record(&record);
    }
    printf("%" PRId64 "\n", cursor.unknown_records);
    reader_stop(&cursor);
}

static void write_blob(const struct log_file *log, const char *id)
{
    size_t size;
    void *bytes = reader_blob(log, strtoll(id, NULL, 10), &size);
    char *path = memory_format("blob-%s", id);
    FILE *file = bytes ? fopen(path, "we") : NULL;
    if (file) {
        fwrite(bytes, 1, size, file);
        fclose(file);
    }
    free(path);
    free(bytes);
}

int main(int count, char **words)
{
    struct log_file log;
    if (count < 2 || reader_open(&log, words[1]) != LOG_OPENED)
        return 1;
    VEC_EACH (&log.streams, stream)
        print_stream(&log, stream);
    for (int i = 2; i < count; i++)
        write_blob(&log, words[i]);
    reader_close(&log);
    return 0;
}
