/* The process's communicators, and its windows and files as copies of theirs. Members agree on a
 * communicator's key without a message: it hashes the parent's key, the count of creations on the
 * parent, and the members' world ranks. Finding one takes no lock. */
#pragma once

#include "pmpi/abi.h"
#include "record/lookup.h"

/* World ranks, in strided runs. */
struct members {
    struct log_comm_members *runs; /* the local group, then any remote one */
    size_t count;
    uint64_t hash; /* the same on both sides of an intercommunicator */
};

struct comm_shape {
    int64_t id;
    int rank, size, remote_size; /* remote_size is 0 unless it is an intercommunicator */
};

struct comm {
    struct comm_shape shape;
    int64_t handle;
    uint64_t key;
    uint64_t creations; /* MPI orders a communicator's collectives, so no lock guards it */
    bool has_sources;   /* its LOG_COMM_SOURCEs are written; likewise */
    struct members members;
    bool is_doomed;
};

extern struct lookup comms_by_handle;

/* Has id 0 and no members: stands for a handle that we do not know. */
extern struct comm comms_unknown;

ALWAYS_INLINE struct comm *comms_find(int64_t handle)
{
    struct comm *comm = (struct comm *)lookup_find(&comms_by_handle, (uint64_t)handle);
    return __builtin_expect(comm != NULL, 1) ? comm : &comms_unknown;
}

/* Each takes a communicator that MPI has just made or accepted. The first two must be called on
 * every member of the parent, even one that got MPI_COMM_NULL. */
void comms_add_child(struct comm *parent, MPI_Comm handle, const char *name);

/* Asks MPI nothing, so the handle may be a window, a file, or a duplicate still in the making. */
void comms_add_copy(struct comm *parent, int64_t handle, const char *name);

/* Without a shared parent: the key comes from `seed`, the members, and how often both have come
 * together before. */
void comms_add_rootless(uint64_t seed, MPI_Comm handle, const char *name);

/* One that was made where we could not see it. It has no key, so its messages stay unmatched. */
struct comm *comms_adopt(MPI_Comm handle);

/* Logs that the thread's call has opened an epoch with this group. */
void comms_put_epoch(enum log_epoch_kind kind, MPI_Group group);

/* Gives it another handle. Without memory it is forgotten. */
void comms_move(struct comm *comm, int64_t handle);

void comms_rename(const struct comm *comm, const char *name);

/* Before MPI frees it, since another thread may get the handle at once. */
void comms_remove(int64_t handle);

/* A recorded call will retire it, so comms_remove() leaves it alone. A tool behind us frees it
 * with a nested call. */
void comms_doom(struct comm *comm);

/* The same once MPI has freed it, so that its attributes' callbacks could still use it. */
void comms_retire(struct comm *comm);

/* The start of MPI in a process, by MPI_Init or by a session. */
void comms_begin_world(void);
void comms_begin_session(abi_session session);
void comms_end_session(const abi_session *session);
