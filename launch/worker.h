/* Workers: the processes that torchrun and its like start, several for each of the launcher's
 * tasks. Each is a rank. They are known by RANK, LOCAL_RANK and WORLD_SIZE, names so plain that an
 * MPI job may well carry them by accident, so those alone are not believed. */
#pragma once

#include "launch/launch.h"
#include "log/records.h"

/* Given the task's rank and size, replaces them if this process is a worker or a child of one. */
void worker_detect(struct launch *launch);

/* What those variables hold now. The command hands it down in WORKER_SEEN_VARIABLE, so that a
 * worker can tell that they were set for it. */
enum { WORKER_TEXT_BYTES = 512 };
void worker_describe_variables(char text[WORKER_TEXT_BYTES]);
#define WORKER_SEEN_VARIABLE "MPIPROF_LAUNCH_WORKER"

/* Whether the workers lie on several hosts although no launcher has tied those together. */
bool worker_spans_launches(const struct launch *launch);

/* A text that all workers of the job share. */
void worker_describe_job(const struct launch *launch, char text[WORKER_TEXT_BYTES]);

/* Whether this is torchrun or an MPI's launcher, which may start CUDA just to count the GPUs. */
bool worker_is_agent(const struct launch *launch);

struct log_worker worker_ancestors(void);
