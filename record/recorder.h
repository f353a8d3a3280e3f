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

/* These two are in record/lifetime.c, above all else, so nothing in record/ calls them. */

/* Starts recording on first use. False if this process does not record: it was not started by
 * mpiprof, it is a forked child, or starting failed (which has been reported). */
bool recorder_start(void) CORE_EXPORT(recorder_start);

/* Returns once all that was recorded is in the file, or the disk has stalled. */
void recorder_flush(void) CORE_EXPORT(recorder_flush);

/* The rest is in record/recorder.c. */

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

/* Logs a copy of the bytes, and returns the id by which later records refer to them. It is 0 if
 * blobs would take over a quarter of --max-size, or 256 MiB are waiting for the disk, or memory is
 * short. The caller says what is lost then. */
int64_t recorder_blob(const void *bytes, size_t size) CORE_EXPORT(recorder_blob);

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

/* Starts a detached thread that blocks all signals and never keeps the process alive. `name` has at
 * most 15 bytes. Returns 0 or an errno. */
int recorder_spawn(void *(*body)(void *), void *argument, const char *name)
    CORE_EXPORT(recorder_spawn);

/* What the line at the end of the run reports. */
enum recorder_seen { SEEN_MPI = 1, SEEN_CUDA = 2, SEEN_RANGES = 4 };
void recorder_saw(enum recorder_seen what) CORE_EXPORT(recorder_saw);

/* For the core alone */

/* Once, before it becomes active. */
void recorder_configure(const struct settings *chosen, const struct launch *detected);
void recorder_set_active(bool is_active);

/* The enum recorder_seen bits. */
unsigned recorder_seen_so_far(void);

/* The log is full: little more of stream 0 is written. Only the first call counts. */
void recorder_cut_quota(void);

/* Once MPI has started, every rank has read the link that names their folder. Else at the end. */
void recorder_remove_folder_claim(void);

/* Whether the program's last thread has ended and left only ours. */
bool recorder_is_left_alone(void);
