/* All that differs between the MPI ABIs. The files of a wrapper library are compiled once against
 * each mpi.h, and linked to no MPI. The build defines ABI_NAME. */
#pragma once

#include <mpi.h>

#include "log/format.h"

#ifdef OPEN_MPI

typedef void *abi_session; /* older headers have no MPI_Session */

/* Its predefined handles are the addresses of variables. */
/* clang-format off */
#define ABI_VARIABLES(X) \
    X(ompi_mpi_byte) X(ompi_mpi_char) X(ompi_mpi_comm_null) X(ompi_mpi_comm_self) \
    X(ompi_mpi_comm_world) X(ompi_mpi_datatype_null) X(ompi_mpi_double) X(ompi_mpi_float) \
    X(ompi_mpi_group_null) X(ompi_mpi_int) X(ompi_request_null)
/* clang-format on */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) ((type)real_mpi.variable)

#else

typedef int abi_session;
#define ABI_VARIABLES(X)

#endif

/* What the wrappers ask MPI for themselves. */
/* clang-format off */
#define ABI_QUERIES(X) \
    X(Cart_shift) X(Cartdim_get) X(Comm_get_parent) X(Comm_group) X(Comm_rank) \
    X(Comm_remote_group) X(Comm_remote_size) X(Comm_size) X(Comm_test_inter) \
    X(Dist_graph_neighbors) X(Dist_graph_neighbors_count) X(Error_class) X(Finalized) \
    X(Get_library_version) X(Graph_neighbors) X(Graph_neighbors_count) \
    X(Group_free) X(Group_rank) X(Group_size) X(Group_translate_ranks) \
    X(Initialized) X(Query_thread) X(Topo_test) X(Type_size_x)
/* clang-format on */

/* These are looked up, because the loader could bind them only in a global MPI. Making a plugin's
 * MPI global would hand it the calls that other plugins mean for their own. */
#define ABI_QUERY_FIELD(name) __typeof__(PMPI_##name) *(name);
#define ABI_VARIABLE_FIELD(name) void *(name);
struct real_mpi {
    ABI_QUERIES(ABI_QUERY_FIELD)
    ABI_VARIABLES(ABI_VARIABLE_FIELD)
    int (*Group_from_session_pset)(abi_session, const char *, MPI_Group *); /* NULL before MPI 4 */
};

extern struct real_mpi real_mpi __attribute__((visibility("hidden")));

#ifdef OPEN_MPI

ALWAYS_INLINE int64_t abi_status_bytes(const MPI_Status *status)
{
    return (int64_t)status->_ucount;
}

ALWAYS_INLINE bool abi_status_cancelled(const MPI_Status *status)
{
    return status->_cancelled != 0;
}

/* A datatype's size if it can be had without asking MPI, else 0. */
ALWAYS_INLINE int64_t abi_known_size(MPI_Datatype type)
{
    if (type == MPI_DOUBLE)
        return sizeof(double);
    if (type == MPI_INT || type == MPI_FLOAT)
        return sizeof(int);
    return type == MPI_BYTE || type == MPI_CHAR;
}

#else

ALWAYS_INLINE int64_t abi_status_bytes(const MPI_Status *status)
{
    return (int64_t)((uint64_t)((unsigned)status->count_hi_and_cancelled >> 1) << 32 |
                     (unsigned)status->count_lo);
}

ALWAYS_INLINE bool abi_status_cancelled(const MPI_Status *status)
{
    return status->count_hi_and_cancelled & 1;
}

/* The handle of a built-in datatype holds its size. */
ALWAYS_INLINE int64_t abi_known_size(MPI_Datatype type)
{
    return (unsigned)type >> 24 == 0x4c ? type >> 8 & 0xff : 0;
}

#endif

/* Any handle, a pointer or an int, as a number; and the one at a pointer that may be NULL. */
#define HANDLE(handle) ((int64_t)(intptr_t)(handle))
#define HANDLE_AT(pointer) ((pointer) ? HANDLE(*(pointer)) : 0)

ALWAYS_INLINE int64_t abi_peer(int rank)
{
    if (rank >= 0)
        return rank;
    if (rank == MPI_ANY_SOURCE)
        return PEER_ANY;
    return rank == MPI_PROC_NULL ? PEER_NULL : rank == MPI_ROOT ? PEER_ROOT : PEER_NONE;
}

ALWAYS_INLINE int64_t abi_tag(int tag)
{
    return tag >= 0 ? tag : tag == MPI_ANY_TAG ? TAG_ANY : TAG_NONE;
}
