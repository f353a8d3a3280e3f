/* Turns CUPTI's activity records into the log's. CUPTI only ever adds fields to the end of a
 * record, so the oldest layouts that hold what we need serve every version. */
#pragma once

#include "cupti/activity.h"

/* Logs the record, if it is of a kind that we know. False if its times are missing or reversed. */
bool translate_record(const CUpti_Activity *record);

/* The same for a runtime or driver call. */
bool translate_call(const CUpti_ActivityAPI *call, CUpti_CallbackDomain domain);

struct kernel_run translate_kernel(const CUpti_Activity *record);

bool translate_is_timed(uint64_t start, uint64_t end);

/* The log's word for a CUpti_ActivityMemoryKind, or NULL if that is on the device. */
const char *translate_host_memory(unsigned kind);

/* Logs a copy with these two strings, or returns false if it has no valid times. */
bool translate_transfer(uint64_t start, uint64_t end, struct log_memcpy fields, const char *kind,
                        const char *host_memory);
