/* Who this process is, before MPI has started: its rank and the launch that it belongs to. */
#pragma once

#include <stdbool.h>

enum launcher { LAUNCHER_NONE, LAUNCHER_SRUN, LAUNCHER_MPIRUN, LAUNCHER_HYDRA };

struct launch {
    enum launcher launcher;
    int rank, local_rank, size;
    int tasks;          /* the launcher's size, which is not the job's if they start workers */
    bool is_worker;     /* see launch/worker.h */
    bool wraps_starter; /* mpiprof's program starts the workers, and is none itself */
    const char *pmi;    /* "pmix", "pmi2" or "" */
    char host[256];
    char id[96]; /* the same in all ranks, and fit for a file name: "4711.0" under srun */
};

/* Reads all but the id from the launcher's variables. */
void launch_detect(struct launch *launch);

/* Works out the id. For the mpiprof command, once, before the program starts. Ranks inherit it in
 * LAUNCH_ID_VARIABLE. */
void launch_identify(struct launch *launch);

/* For a worker that has inherited its task's id. Returns whether it gave it the job's instead. */
bool launch_widen_id(struct launch *launch);

/* The count that a launcher's variable holds, else `fallback`. */
int launch_number(const char *variable, int fallback);

const char *launch_launcher_name(const struct launch *launch);

/* A text that is equal in two processes if they read the same CLOCK_MONOTONIC_RAW: the host name,
 * the boot id and the time namespace. */
enum { CLOCK_ID_BYTES = 384 };
void launch_clock_id(const struct launch *launch, char id[CLOCK_ID_BYTES]);

/* What the command hands down to the program, beside the settings. */
#define LAUNCH_ID_VARIABLE "MPIPROF_LAUNCH_ID"
#define LAUNCH_PID_VARIABLE "MPIPROF_LAUNCH_PID"
#define LAUNCH_COMMAND_VARIABLE "MPIPROF_LAUNCH_COMMAND"
#define LAUNCH_OPTIONS_VARIABLE "MPIPROF_LAUNCH_OPTIONS"
#define LAUNCH_NEXT_VARIABLE "MPIPROF_LAUNCH_NEXT" /* what to tell the user to do afterwards */
#define LAUNCH_WARNING_VARIABLE "MPIPROF_LAUNCH_WARNING" /* for /notes and the user */
#define LAUNCH_NOTE_VARIABLE "MPIPROF_LAUNCH_NOTE"       /* for /notes; both hold one a line */
#define LAUNCH_CLAIM_VARIABLE "MPIPROF_LAUNCH_CLAIM"     /* a link to remove: see cli/gather.c */

/* The kernel's id of the calling thread. */
int launch_thread_id(void);

/* ncu sets this in the program that it profiles. */
#define NCU_VARIABLE "NV_COMPUTE_PROFILER_PERFWORKS_DIR"

#define CUDA_IS_TAKEN(by)   \
    "another profiler (" by \
    ") has CUDA to itself, so GPU work is not recorded; run the two in separate jobs"
