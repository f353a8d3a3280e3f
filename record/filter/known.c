#include "record/filter/known.h"

#include <stdlib.h>

#include "record/lock.h"
#include "record/lookup.h"

struct persistent {
    atomic_bool receives;
    _Atomic int64_t bytes;
};

static struct lookup points;      /* by id: flags << 8 | role */
static struct lookup persistents; /* by handle, of which MPI reuses a few */
static struct lock lock = LOCK_INITIALIZER;

void known_add_point(const struct log_point *point)
{
    lock_take(&lock);
    lookup_set(&points, (uint64_t)point->id, (uintptr_t)(point->flags << 8 | point->role));
    lock_release(&lock);
}

void known_point(int64_t id, int64_t *role, int64_t *flags)
{
    uintptr_t point = lookup_find(&points, (uint64_t)id);
    *role = (int64_t)(point & 0xff);
    *flags = (int64_t)(point >> 8);
}

static struct persistent *find_persistent(int64_t handle)
{
    return (struct persistent *)lookup_find(&persistents, (uint64_t)handle);
}

static struct persistent *add_handle(int64_t handle)
{
    lock_take(&lock);
    struct persistent *request = calloc(1, sizeof *request);
    if (request && !lookup_set(&persistents, (uint64_t)handle, (uintptr_t)request)) {
        free(request);
        request = NULL;
    }
    lock_release(&lock);
    return request;
}

void known_add_persistent(int64_t handle, bool receives, int64_t bytes)
{
    struct persistent *request = find_persistent(handle);
    if (!request && !(request = add_handle(handle)))
        return;
    atomic_store_explicit(&request->receives, receives, memory_order_relaxed);
    atomic_store_explicit(&request->bytes, bytes, memory_order_relaxed);
}

bool known_persistent(int64_t handle, bool *receives, int64_t *bytes)
{
    const struct persistent *request = find_persistent(handle);
    if (request) {
        *receives = request->receives;
        *bytes = request->bytes;
    }
    return request != NULL;
}
