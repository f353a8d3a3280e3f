/* What the core library's own files know of each other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "launch/launch.h"
#include "launch/settings.h"

/* stream.c. Prepare returns 0 or an errno; forget is for the child of a fork. */
int stream_prepare(void);
void stream_forget(void);

/* conditions.c: logs who this process is and what it runs under. */
void conditions_record(const struct launch *launch);

/* spawn.c: whether the program's last thread has ended and left only ours. */
bool spawn_only_ours_remain(void);

/* farewell.c: the line at the end of a run. `seen` holds enum recorder_seen bits. */
void exit_summary_after_recording(unsigned seen, bool log_exists);
void exit_summary_without_recording(void);

/* Keeps the other processes of that launch from saying it. Returns whether this was the first. */
bool exit_summary_claim(const char *folder, const char *id);
/* Once MPI has started, every rank has read the link that names their folder. Else at the end. */
void exit_summary_remove_folder_claim(void);
/* At the start: the command cannot check rank lists if it runs before the launcher, or without. */
void exit_summary_if_ranks_are_absent(const struct settings *settings, const struct launch *launch);

/* writer.c. Start returns 0 or an errno. The others wait while the disk makes progress; close
 * returns whether a log was written. */
int writer_start(void);
void writer_flush(void);
bool writer_close(int exit_status);
