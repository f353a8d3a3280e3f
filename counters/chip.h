/* Starts CUPTI's profiler, which measurements and sampling share. Any thread may call this. */
#pragma once

#include "counters/api.h"

/* The name, such as GA100, is CUPTI's own. */
CUptiResult chip_find(int ordinal, const char **chip);
