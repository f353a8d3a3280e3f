/* The log file of this process, for the writer thread alone. That thread blocks all signals, so a
 * file size limit is an error here and not SIGXFSZ. After any failure the file is left as the valid
 * prefix that it is, and its header says why; one warning is given, and further events are only
 * counted. */
#pragma once

#include "record/queue.h"

/* Returns whether there is a log. */
bool output_open(void);

/* The one piece, or the whole list. Their bytes must last until output_flush, by when they are
 * written. */
void output_add(const struct queue_piece *piece);
void output_add_all(const struct queue_piece *pieces);
void output_flush(void);

/* Counts the events of a piece that will not be written. */
void output_lose(const struct queue_piece *piece);

int64_t output_size(void);

/* Brings the header up to date: its count of lost events, and why the log stopped. */
void output_count_losses(void);

void output_close(void);
