/* Whose turn it is at one GPU's counters, among the processes of a run and the threads of this one.
 * They agree through locks on an empty file in /dev/shm, which die with their holders. Nothing here
 * waits for another process. Without the file, each process knows only of itself. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "cupti/device.h"

struct turn {
    int fd;
    char path[64];
    atomic_bool is_wanted, is_held; /* in this process */
};

void turn_join(struct turn *turn, const struct gpu_device *device);

/* The last to leave removes the file. */
void turn_leave(struct turn *turn);

/* For a sampler. */

/* Whether this process is, from now until it ends, the GPU's one sampler. */
bool turn_claim_seat(struct turn *turn);

/* Around its use of the counters. False if a measurement wants them. */
bool turn_take(struct turn *turn);
void turn_release(struct turn *turn);
bool turn_is_wanted(const struct turn *turn);

/* For a measurement, which may use the counters once it wants them and no sampler holds them. */

void turn_want(struct turn *turn, bool wants);
bool turn_is_held(const struct turn *turn);
