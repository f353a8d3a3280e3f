/* When a kernel may be replayed, or measured at all.
 *
 * Kernel replay saves all memory that the GPU can reach and restores it between passes, which
 * erases what anyone else wrote meanwhile. So a risk, once seen, is never forgotten: a replay lasts
 * long enough for any test of the present state to go stale. */
#pragma once

#include "cupti/replay/launch.h"

enum risk {
    RISK_NONE,
    RISK_PEER_KERNELS,
    RISK_WAITING_WORK,
    RISK_MPI_DEVICE_BUFFER,
    RISK_SHARED,
    RISK_PINNED,
    RISK_MANAGED,
    RISK_MAPPED,
    RISK_CONTEXTS,
    RISK_MPI_THREADS,
    RISK_MPI_UNSEEN,
    RISK_WATCHED_LATE,
    RISK_PAGEABLE,
    RISK_WATCHDOG,
    RISK_COUNT,
};

void safety_add(enum risk risk);

/* Call it for every launch. */
void safety_see_kernel(const struct kernel *kernel);

/* The process has made a stream of its own, so one kernel may run beside another. */
void safety_see_stream(void);

/* Whether a kernel could be waiting for something that the program does after the launch. */
bool safety_may_be_signalled(const struct kernel_launch *launch);

/* Such a kernel can hang under the range profiler, even with no replay. */
bool safety_waits_for_peers(const struct kernel *kernel);

/* Whether the GPU may hold work that will not end until this or another process does more. */
bool safety_expects_waiting_work(void);

/* Why the calling thread must not replay a kernel on this device, or NULL if it may. */
const char *safety_objection(const struct gpu_device *device);
