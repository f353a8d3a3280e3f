/* All that the MPI wrappers and the CUDA collector know of each other: reasons to think that
 * someone other than a kernel may write memory that the GPU can reach, which kernel replay would
 * then erase. A flag, once set, stays set: a replay lasts long enough for any test to go stale. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/export.h"

enum hazard {
    HAZARD_MPI_DEVICE_BUFFER = 1, /* device memory was given to MPI */
    HAZARD_MPI_THREADS = 2,       /* the thread level lets any thread be in MPI */
    HAZARD_MPI_UNSEEN = 4,        /* MPI is in use, but its calls are passed through */
};

extern atomic_uint hazard_flags CORE_EXPORT(hazard_flags);

/* The id (gettid) of the thread that started MPI through our wrappers, else 0. At the lower thread
 * levels no other thread can be in MPI. */
extern atomic_int hazard_mpi_thread CORE_EXPORT(hazard_mpi_thread);

/* Set by the collector once CUDA runs, so that the wrappers need never start it. It is called for
 * every buffer given to MPI, from any thread, and must be quick and leave no trace. */
extern _Atomic(bool (*)(const void *address))
    hazard_is_device_memory CORE_EXPORT(hazard_is_device_memory);
