/* The strings, communicators, devices and call sites of all logs, by their numbers in the timeline.
 * They are the same in every task. */
#pragma once

#include "base/map.h"
#include "merge/input/comms.h"
#include "merge/input/sites.h"

/* The labels of an NCCL kernel that serves sends and receives, and one that serves any other
 * mixture. */
#define NCCL_SEND_RECV "ncclSendRecv"
#define NCCL_GROUP "ncclGroup"

struct function_row {
    int64_t name, role, flags;
};

struct device {
    struct log_device facts; /* with the catalog's strings */
    int64_t host;
};

struct condition {
    int64_t rank, name, value;
};

/* Read-only once it is built, until task 0 adds the last strings. */
struct catalog {
    struct intern strings;
    struct comms comms;
    struct sites sites;
    VEC(struct function_row) functions;
    VEC(struct device) devices;
    VEC(struct condition) conditions; /* only in task 0 */
    struct map function_by_name, device_by_uuid;
    struct map nccl_labels; /* by the name of each of NCCL's kernels: its collective, or 0 */
};

struct point {
    int64_t name, site; /* strings */
    enum log_role role;
    int flags;
};

/* What the ids in one log mean. */
struct definitions {
    struct map strings, devices;     /* to the catalog's numbers */
    struct map point_ids, group_ids; /* to places in the next two */
    VEC(struct point) points;
    VEC(struct group) groups;
    struct map tids;                       /* by stream */
    struct map thread_names, stream_names; /* by tid, and by CUDA stream */
    struct map nccl_ranks;                 /* its own, by communicator */
};

void catalog_free(struct catalog *catalog);

/* The number of a string, or -1 if no log holds it. */
static inline int64_t catalog_find(const struct catalog *catalog, const char *text)
{
    return intern_find(&catalog->strings, text);
}

static inline const char *catalog_text(const struct catalog *catalog, int64_t string)
{
    return catalog->strings.texts.items[string];
}

/* The name of the samples of a rank's memory in use, which the caller frees. The catalog has those
 * of device and managed memory, for the ranks that record allocations. */
char *catalog_name_memory(const char *kind, int rank);

/* The next four take any id, and for one that is not defined give the empty string, -1 or NULL. */

static inline int64_t definitions_string(const struct definitions *definitions, int64_t id)
{
    const int64_t *string = map_find(&definitions->strings, (uint64_t)id);
    return string ? *string : 0;
}

static inline int64_t definitions_device(const struct definitions *definitions, int64_t id)
{
    const int64_t *device = map_find(&definitions->devices, (uint64_t)id);
    return device ? *device : -1;
}

static inline struct point *definitions_point(const struct definitions *definitions, int64_t id)
{
    const int64_t *place = map_find(&definitions->point_ids, (uint64_t)id);
    return place ? &definitions->points.items[*place] : NULL;
}

static inline struct group *definitions_group(const struct definitions *definitions, int64_t id)
{
    const int64_t *place = map_find(&definitions->group_ids, (uint64_t)id);
    return place ? &definitions->groups.items[*place] : NULL;
}

void definitions_free(struct definitions *definitions);
