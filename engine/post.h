/* Carries any amount of scratch data to the tasks that need it, a bounded amount at a time. */
#pragma once

#include "engine/pool.h"
#include "engine/scratch.h"
#include "engine/team.h"

/* The three numbers that label it are the sender's to define. */
struct letter {
    int32_t task; /* the addressee */
    int32_t subject, count;
    int64_t place;
    struct blob blob;
};

struct letters {
    struct letter *items;
    size_t count, capacity;
};

/* A zeroed one is empty. */
struct post_queue {
    struct letters by_worker[POOL_MAX_THREADS];
};

/* For any thread. The post owns the blob from now on. */
void post_send(struct post_queue *post, struct letter letter);

/* For all tasks together. Calls receive() for each letter to this task, in no fixed order, and
 * hands it the blob. Leaves the post empty. */
void post_deliver(struct post_queue *post, struct team team,
                  void (*receive)(void *context, struct letter letter), void *context);

/* By subject, then place. */
int letter_compare(const void *a, const void *b);
