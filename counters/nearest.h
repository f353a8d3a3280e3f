/* Keeps the few names that are nearest to a wrong one, nearest first. */
#pragma once

#include <stddef.h>
#include <string.h>

enum { NEAREST_MOST = 8 };

struct nearest {
    size_t limit, count; /* the caller sets the limit: NEAREST_MOST or less */
    const char *names[NEAREST_MOST + 1];
    int distances[NEAREST_MOST + 1];
};

/* The name is borrowed. */
static inline void nearest_offer(struct nearest *nearest, const char *name, int distance)
{
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->names[i], name) == 0)
            return;
    size_t at = nearest->count;
    for (; at && nearest->distances[at - 1] > distance; at--) {
        nearest->names[at] = nearest->names[at - 1];
        nearest->distances[at] = nearest->distances[at - 1];
    }
    nearest->names[at] = name;
    nearest->distances[at] = distance;
    nearest->count += nearest->count < nearest->limit;
}
