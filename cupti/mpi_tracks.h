/* Names the threads that a CUDA-aware MPI starts and the streams that it makes, so that the merge
 * can count their work as MPI's. They are known by the libraries on the call stack, which is looked
 * at once for each, and no further than to the program's first frame. Both functions keep errno. */
#pragma once

#include <stdint.h>

/* From the callback of a CUDA call. */
void mpi_tracks_see_thread(void);

/* From the callback in which the stream is made. */
void mpi_tracks_see_stream(int64_t stream_id);
