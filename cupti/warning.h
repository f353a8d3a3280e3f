/* A cause that many ranks meet is printed by the first of them, and noted by all. */
#pragma once

#include "base/message.h"

void warning_share(const char *format, ...) PRINTF_LIKE(1);

/* The same, for why GPU work is not recorded at all, or from now on. The report is told too. */
void warning_no_tracing(const char *format, ...) PRINTF_LIKE(1);
void warning_tracing_ends(const char *format, ...) PRINTF_LIKE(1);
