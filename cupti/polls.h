/* Folds the CUDA calls that find work unfinished, such as cudaEventQuery, into LOG_CUDA_POLLS. It
 * takes the records as CUPTI hands them over, and those of cupti/long_polls.h, on any thread. */
#pragma once

#include <stdbool.h>

#include "log/records_cuda.h"

void polls_count_failure(int64_t start_ticks, const struct log_cuda_call *poll);

/* Any other call ends its thread's runs. */
void polls_end_at(const struct log_cuda_call *call);

/* Logs what the open runs have gained since the last time. */
void polls_log_progress(void);
