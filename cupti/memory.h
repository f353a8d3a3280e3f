/* What is recorded of memory only on request: allocations, and the migrations of managed memory. */
#pragma once

#include "counters/api.h"

/* Once tracing has started. */
void memory_start(CUpti_SubscriberHandle subscriber);

/* The driver has finished starting, which migrations must wait for. It may be told again. */
void memory_on_driver_ready(void);

/* Each logs its record, or returns false if that has no valid time. */
bool memory_log_operation(const CUpti_ActivityMemory3 *operation);
bool memory_log_migration(const CUpti_ActivityUnifiedMemoryCounter2 *migration);
