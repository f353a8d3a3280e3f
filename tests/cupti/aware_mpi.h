/* A stand-in for a CUDA-aware MPI; see aware_mpi.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MPI_STREAM = 21, PROGRAM_STREAM = 22 };

/* Unless it makes its stream, the program must. */
void aware_mpi_start(bool makes_stream, bool starts_thread);
void aware_mpi_expect(void);
bool aware_mpi_is_busy(void);

/* A copy of 2 ms with an event behind it, which the program may make as well. */
struct transfer {
    intptr_t stream, event;
    uint64_t start; /* 0 unless it is under way */
    uint32_t correlation;
    double due_s;
};

void transfer_start(struct transfer *it);
bool transfer_poll(struct transfer *it);
