/* Holds what one stage of the merge leaves for a later one: in memory up to a budget, and past that
 * in nameless files, which vanish with the process. For any thread. If no folder has room, the
 * merge ends with a message. */
#pragma once

#include "engine/parcel.h"

/* So many bytes past the end of what scratch_read returns are readable. */
enum { SCRATCH_PADDING = 8 };

/* A zeroed one is empty. */
struct blob {
    union {
        void *memory;
        int64_t offset;
    };
    uint32_t size;
    int32_t file; /* counts from 1; 0 is memory */
};

enum { SCRATCH_FOLDERS = 2 };

/* Data goes into the first of the folders that has room. The second may be NULL. They must last. */
void scratch_open(const char *const folders[SCRATCH_FOLDERS], int64_t memory_bytes);
void scratch_close(void);

struct blob scratch_put(const void *bytes, size_t size);

/* The blob's bytes, which may be in `buffer`. */
const uint8_t *scratch_read(struct blob blob, struct parcel *buffer);

void scratch_drop(struct blob *blob);

/* How much has gone to files. */
int64_t scratch_file_bytes(void);
