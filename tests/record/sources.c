/* sources early|late|fork|arrays|blobs SIZE...: a source of its own, which says what it was asked.
 * It registers before the recorder starts only if early. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/recorder.h"
#include "record/source.h"
#include "record/stream.h"

static atomic_int ticks;

static bool start(void)
{
    recorder_note("start");
    return true;
}

static void tick(void)
{
    stream_append(LOG_RANGE, ticks_now(), &(struct log_range){.name = recorder_string("tick")});
    ticks++;
}

static void stop(void)
{
    recorder_note("stop");
    printf("%d\n", ticks);
}

static bool decline(void)
{
    recorder_note("declined");
    return false;
}

/* LOG_SHAPES serves only as a kind that has an array. They fill many chunks. */
static void log_arrays(void)
{
    static int64_t numbers[LOG_MAX_ARRAY + 1];
    static uint8_t bytes[LOG_MAX_ARRAY_BYTES];
    for (int i = 0; i <= LOG_MAX_ARRAY; i++)
        numbers[i] = (i % 2 ? -1 : 1) * ((int64_t)i << 51);
    for (size_t count = 0; count <= LOG_MAX_ARRAY + 1; count += 5)
        stream_append_record(&(struct log_record){
            .kind = LOG_SHAPES, .array = format_pack_array(bytes, numbers, count)});
}

static void log_blob(size_t size)
{
    uint8_t *bytes = malloc(size + 1);
    for (size_t i = 0; bytes && i < size; i++)
        bytes[i] = (uint8_t)(i % 251);
    recorder_note("blob %d", (int)recorder_blob(bytes, size));
    free(bytes);
}

int main(int count, char **words)
{
    static struct recorder_source source = {start, tick, stop}, idle = {decline, abort, abort};
    const char *mode = count > 1 ? words[1] : "";
    if (strcmp(mode, "early") == 0)
        source_register(&source);
    if (!recorder_start())
        return 1;
    if (strcmp(mode, "early") != 0)
        source_register(&source);
    source_register(&idle);

    if (strcmp(mode, "fork") == 0 && fork() == 0)
        return 0;
    wait(NULL);
    if (strcmp(mode, "arrays") == 0)
        log_arrays();
    for (int i = 2; i < count; i++)
        log_blob(strtoul(words[i], NULL, 10));
    while (!ticks)
        usleep(1000);
    return 0;
}
