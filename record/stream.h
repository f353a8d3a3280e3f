/* A thread's own stream of events. Only the owner appends, with no lock, allocation or system call
 * until a chunk is full. The writer thread reads up to `committed`, so a killed process leaves a
 * readable prefix.
 *
 *     stream_append(LOG_RANGE_POP, ticks_now(), &(struct log_range_pop){source, domain});
 */
#pragma once

#include "base/export.h"
#include "log/ticks.h"
#include "record/buffer.h"

enum { STREAM_ROOM = 512 };

/* Never NULL: a thread that has not recorded yet has a stream with no room. */
extern THREAD_LOCAL struct stream *stream_of_thread CORE_EXPORT(stream_of_thread);

/* stream_open's slow path: the thread's first event, a full chunk, or a run of polls to end. */
struct stream *stream_make_room(void) CORE_EXPORT(stream_make_room);

/* The calling thread's stream, with room for STREAM_ROOM bytes; NULL if nothing is recorded. */
ALWAYS_INLINE struct stream *stream_open(void)
{
    struct stream *stream = stream_of_thread;
    return __builtin_expect((uintptr_t)stream->at < (uintptr_t)stream->limit, 1)
               ? stream
               : stream_make_room();
}

/* Adds a record without array or text to an open stream. `fields` points to the kind's struct. */
ALWAYS_INLINE void stream_put(struct stream *stream, enum log_kind kind, int64_t ticks,
                              const void *fields)
{
    stream->at = format_put(&stream->coder, stream->at, kind, ticks, fields);
}

/* All three steps for one record. */
ALWAYS_INLINE void stream_append(enum log_kind kind, int64_t ticks, const void *fields)
{
    struct stream *stream = stream_open();
    if (stream) {
        stream_put(stream, kind, ticks, fields);
        stream_commit(stream);
    }
}

/* The same for a record with an array or a text. It makes room for them itself.
 *
 *     record.array = format_pack_array(bytes, addresses, depth);
 *     stream_append_record(&record);
 */
void stream_append_record(const struct log_record *record) CORE_EXPORT(stream_append_record);

/* stream_open for a record that is no step of the thread's own, so that runs of polls go on. */
struct stream *stream_open_amid_polls(void) CORE_EXPORT(stream_open_amid_polls);

/* Counts an unsuccessful poll towards a LOG_POLLS, which the thread's next record ends. */
void stream_fold_poll(const struct log_enter_on *poll, int64_t start_ticks, int64_t end_ticks)
    CORE_EXPORT(stream_fold_poll);

/* Before the records of a poll that began then, and has succeeded. */
void stream_end_polls(int64_t start_ticks) CORE_EXPORT(stream_end_polls);

/* Calls do not nest within a stream. So for a call inside another, the thread goes over to a
 * further stream of its own, and then back. False if there is none to be had. Both keep errno. */
bool stream_descend(void) CORE_EXPORT(stream_descend);
void stream_ascend(void) CORE_EXPORT(stream_ascend);

/* For the core alone. Prepare returns 0 or an errno; forget is for the child of a fork. */
int stream_prepare(void);
void stream_forget(void);
