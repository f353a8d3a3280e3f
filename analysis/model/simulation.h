/* Runs the window again with a change (change.h) or without mpiprof's own delays, keeping every
 * other duration and every dependency: messages, collectives, launches, stream order, NCCL's
 * operations and blocking CUDA calls.
 *
 * A rank has one clock for all its threads, so its events keep their order. An event's shift is
 * how much earlier it happens in the simulation; a change for the worse makes it negative. While a
 * call holds the rank (threads.h), events inside it or on other threads do not keep the clock
 * running.
 *
 * An example with MPI made free, in ms (test_a_chain_of_three). Each of three ranks computes for
 * 10, but rank 1 must first receive from rank 0, and rank 2 from rank 1. A message takes 1.
 *
 *   rank  event               recorded  simulated  why
 *   0     enters its send        10        10      it has computed for 10
 *   1     is released            10        10      the later of its own clock, 0, and that entry
 *   1     leaves its receive     11        10      time in MPI is free
 *   1     enters its send        21        20      it has computed for 10; the shift is 1
 *   2     is released            21        20      the later of its own clock, 0, and that entry
 *   2     leaves its receive     22        20
 *   2     enters MPI_Finalize    32        30      so T_ideal is 30, of a run of 32
 *
 * If rank 2 is simulated first, it is held at its release until rank 1 has entered its send. */
#pragma once

#include "analysis/model/delays.h"
#include "analysis/model/host_work.h"
#include "analysis/model/links.h"
#include "analysis/model/sweep.h"
#include "base/map.h"
#include "engine/heap.h"

/* The last MPI call to hold a rank. */
struct holding_call {
    int64_t row; /* or -1 */
    bool polls;
    double factor;           /* what the change makes of its time */
    int64_t since_ns;        /* its entry, or that of the polls before it; or the last release */
    struct breakpoint spent; /* in MPI since then */
};

/* One rank in the simulation, and how far it has come. */
struct actor {
    /* The results. Shifts count from the rank's first row, and stop at the window's end. */
    int64_t clock_ns; /* finally, when it reaches MPI_Finalize or the window's end */
    struct packed mpi_shifts, cuda_shifts, work_shifts[WORK_KINDS];
    struct map nccl_end_shifts; /* by kernel, once known; other work needs no partner */

    struct rank_run *rank;
    int64_t now_ns, stop_ns; /* in recorded time */
    struct time_sweep mpi_time;
    int64_t mpi_ns; /* until now */
    struct holding_call call;
    struct host_walk host;
    const struct rank_delays *delays;           /* in place of those four, without delays */
    struct breakpoint released;                 /* the last release that set its clock */
    struct rows mpi, cuda, work[WORK_KINDS];    /* not yet reached */
    struct link_list next_links, entered_links; /* of the next MPI call, and of an open one */
    int64_t next_call_ns, next_cuda_ns, next_release_ns;
    int64_t next_needed_ns; /* the last entry that the next call needs */
    struct heap releases;   /* when calls that were entered get what they wait for */
    size_t hint;            /* for time_map_apply() */

    int32_t first_waiter, next_waiter;  /* actors, plus 1 */
    int32_t *held_in;                   /* the list of waiters that it is on */
    int64_t awaited_call, awaited_cuda; /* while it is an actor's waiter; one is -1 */
    bool held, forced, finished;
    bool is_placing; /* the start of its next work is being worked out */
};

struct simulation {
    struct run *run;
    const struct change *change; /* NULL takes out the delays */
    bool changes_host;
    struct actor *actors;
    struct rank_delays *delays; /* by rank, or NULL */
    struct group_progress *groups;
    VEC(int32_t) ready;
    struct map nccl_starts; /* by member: the last simulated start of it and those before it */
    bool forced;            /* a dependency could not be kept */
};

/* `ranks` are the run's, or copies with fewer rows. With NULL for a change, it takes out the
 * delays, and writes the ranks' time maps. */
struct simulation *simulation_run(struct run *run, struct rank_run *ranks,
                                  const struct change *change);
void simulation_free(struct simulation *sim);

/* When the simulated work reaches the recorded time `ns`, or its end if that is earlier.
 * It may instead hold the actor, for the partner of an NCCL kernel. */
int64_t simulation_work(struct simulation *sim, struct actor *actor, int64_t work, int64_t ns);

/* Once all actors have finished: simulates the rest of this one's work, for the next function. */
void simulation_all_work(struct simulation *sim, struct actor *actor);
struct period simulation_work_period(const struct simulation *sim, const struct actor *actor,
                                     int64_t work);
