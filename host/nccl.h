/* Logs NCCL's calls from what its NVTX ranges say, so that the merge can tell which kernels of
 * different ranks met. It never calls NCCL, and changes nothing in it. */
#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "host/ranges.h"

/* NCCL describes its calls through NVTX's payload extension. Toolkits before CUDA 13 may lack that
 * header, so the parts of its ABI that we read are declared here. */

struct nvtx_payload {
    uint64_t schema_id;
    size_t size;
    const char *bytes;
};

struct nvtx_schema_entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t array_length, offset;
    const void *semantics, *reserved;
};

struct nvtx_schema {
    uint64_t field_mask;
    const char *name;
    uint64_t type, flags;
    const struct nvtx_schema_entry *entries;
    size_t entry_count, size, alignment;
    uint64_t id;
};

/* NCCL has registered a schema, which may be NULL. */
void nccl_learn_schema(const struct nvtx_schema *schema);

/* This thread has pushed a range in NCCL's domain. The event may be NULL. */
void nccl_enter(struct label function, const nvtxEventAttributes_t *event);

/* It has popped one, with a payload. */
void nccl_leave(const struct nvtx_payload *payload);
