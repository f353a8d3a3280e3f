/* The one recorder of a process, as the MPI wrappers, the CUDA collector and the range sources see
 * it. Everything here may be called from any thread, keeps errno, and does nothing unless
 * recorder_start has returned true. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/export.h"
#include "base/message.h"
#include "launch/launch.h"
#include "launch/settings.h"
#include "log/records.h"

/* Starts recording on first use. False if this process does not record: it was not started by
 * mpiprof, it is a forked child, or starting failed (which has been reported). */
bool recorder_start(void) CORE_EXPORT(recorder_start);

/* A preloaded source that never starts the recorder itself may define this, to learn that it has.
 */
void recorder_on_start(void) CORE_EXPORT(recorder_on_start) __attribute__((weak));

/* Whether it has started, and this is not a forked child, and the log is not yet closed. */
bool recorder_is_active(void) CORE_EXPORT(recorder_is_active);

const struct settings *recorder_settings(void) CORE_EXPORT(recorder_settings);

/* As the launcher told it. */
const struct launch *recorder_launch(void) CORE_EXPORT(recorder_launch);

/* The launcher's rank until MPI has started, then MPI's. */
int recorder_rank(void) CORE_EXPORT(recorder_rank);
void recorder_set_rank(int world_rank) CORE_EXPORT(recorder_set_rank);

/* Appends to the process's stream, under a lock. Events go through record/stream.h instead. */
void recorder_define(const struct log_record *record) CORE_EXPORT(recorder_define);

/* The id of a string, logging it if it is new. Takes no lock for a known one. NULL gives 0. */
int64_t recorder_string(const char *text) CORE_EXPORT(recorder_string);

/* Logs a fact of the run for the timeline's /conditions. */
void recorder_condition(const char *name, const char *format, ...) CORE_EXPORT(recorder_condition)
    PRINTF_LIKE(2);

/* Logs a line for the timeline's /notes. recorder_warn also prints it, with the rank. The caller
 * sees to it that each cause is reported once. */
void recorder_note(const char *format, ...) CORE_EXPORT(recorder_note) PRINTF_LIKE(1);
void recorder_warn(const char *format, ...) CORE_EXPORT(recorder_warn) PRINTF_LIKE(1);

/* recorder_warn for a cause that all ranks share: only the lowest recording rank reports it. */
void recorder_warn_for_job(const char *format, ...) CORE_EXPORT(recorder_warn_for_job)
    PRINTF_LIKE(1);

/* Returns once all that was recorded is in the file, or the disk has stalled. */
void recorder_flush(void) CORE_EXPORT(recorder_flush);

/* Starts a detached thread that blocks all signals and never keeps the process alive. `name` has at
 * most 15 bytes. Returns 0 or an errno. */
int recorder_spawn(void *(*body)(void *), void *argument, const char *name)
    CORE_EXPORT(recorder_spawn);

/* What the line at the end of the run reports. */
enum recorder_seen { SEEN_MPI = 1, SEEN_CUDA = 2, SEEN_RANGES = 4 };
void recorder_saw(enum recorder_seen what) CORE_EXPORT(recorder_saw);
