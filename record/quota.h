/* Holds stream 0 to --max-size. The sieve can turn events into totals, but a program may also make
 * names, communicators and streams without end. These draw on a quota: all of --max-size at first,
 * and a small remainder once the log is full. For any thread. */
#pragma once

#include <stdbool.h>

#include "log/records.h"

/* False if the quota is spent, and the string is to share the name of those that are too many. */
bool quota_admits_string(const char *text);

/* False if the record is to be left out. */
bool quota_admits(const struct log_record *record);

/* The log is full. Only the first call counts. */
void quota_cut(void);
