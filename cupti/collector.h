/* The one entry of libmpiprof-cuda<major>.so. */
#pragma once

#include "base/export.h"

#define COLLECTOR_START "mpiprof_collector_start"

/* Called once, inside cuInit, with the recorder started. `library` is libcuda's dlopen handle. */
void collector_start(void *library, int driver_version) CORE_EXPORT(collector_start);
