/* A stream's number is unique only within its context. */
#pragma once

#include <stdint.h>

#include "base/hash.h"

static inline uint64_t gpu_stream_key(int64_t context, int64_t stream)
{
    return hash_mix(hash_mix(0, (uint64_t)context), (uint64_t)stream);
}
