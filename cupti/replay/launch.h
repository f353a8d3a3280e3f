/* One launch of a kernel, as its driver call describes it. */
#pragma once

#include "counters/api.h"
#include "cupti/device.h"
#include "cupti/replay/kernel.h"

struct launch_shape {
    unsigned grid[3], block[3];
};

struct kernel_launch {
    struct kernel *kernel;
    const struct gpu_device *device;
    CUcontext context;
    uint32_t context_id, correlation;
    CUstream stream;
    bool is_per_thread; /* a null stream means the thread's own */
    struct launch_shape shape;
};

/* The stream's number in the timeline. */
static inline uint32_t launch_stream_id(const struct kernel_launch *launch)
{
    uint32_t id = 0;
    cuptiGetStreamIdEx(launch->context, launch->stream, launch->is_per_thread, &id);
    return id;
}
