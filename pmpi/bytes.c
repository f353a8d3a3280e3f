#include "pmpi/bytes.h"

int64_t bytes_ask_size(MPI_Datatype type)
{
    MPI_Count size = 0;
    if (type && type != MPI_DATATYPE_NULL)
        real_mpi.Type_size_x(type, &size);
    return size > 0 ? size : 0;
}

static int64_t count_at(const struct parts *parts, int rank)
{
    if (!parts->counts)
        return parts->count;
    return parts->large ? ((const MPI_Count *)parts->counts)[rank]
                        : ((const int *)parts->counts)[rank];
}

static int64_t part_at(const struct parts *parts, int rank)
{
    return bytes_of(count_at(parts, rank), parts->types ? parts->types[rank] : parts->type);
}

int64_t bytes_first(const struct parts *parts, int ranks)
{
    if (!parts->counts)
        return bytes_of(parts->count * ranks, parts->type);
    int64_t sum = 0;
    for (int rank = 0; rank < ranks; rank++)
        sum += parts->types ? part_at(parts, rank) : count_at(parts, rank);
    return parts->types ? sum : bytes_of(sum, parts->type);
}

static int peers_of(const struct comm_shape *comm)
{
    return comm->remote_size ? comm->remote_size : comm->size;
}

int64_t bytes_own_part(const struct comm_shape *comm, const void *sendbuf, const struct parts *sent,
                       const struct parts *received)
{
    return sendbuf == MPI_IN_PLACE ? part_at(received, comm->rank) : part_at(sent, 0);
}

int64_t bytes_gather(const struct comm_shape *comm, int root, const void *sendbuf,
                     const struct parts *sent, const struct parts *received)
{
    if (root == MPI_ROOT)
        return bytes_first(received, peers_of(comm));
    return root == MPI_PROC_NULL ? 0 : bytes_own_part(comm, sendbuf, sent, received);
}

int64_t bytes_scatter(const struct comm_shape *comm, int root, const struct parts *sent,
                      const struct parts *received)
{
    if (!comm->id || root == MPI_PROC_NULL)
        return 0;
    bool is_root = comm->remote_size ? root == MPI_ROOT : root == comm->rank;
    return is_root ? bytes_first(sent, peers_of(comm)) : part_at(received, 0);
}

int64_t bytes_exchange(const struct comm_shape *comm, const void *sendbuf, const struct parts *sent,
                       const struct parts *received)
{
    return bytes_first(sendbuf == MPI_IN_PLACE ? received : sent, peers_of(comm));
}

/* Nothing goes past the edge of a grid that does not wrap. */
static int64_t grid_exchange(MPI_Comm comm, const struct parts *sent)
{
    int dimensions = 0;
    int64_t sum = 0;
    real_mpi.Cartdim_get(comm, &dimensions);
    for (int dimension = 0; dimension < dimensions; dimension++) {
        int neighbors[2] = {MPI_PROC_NULL, MPI_PROC_NULL};
        real_mpi.Cart_shift(comm, dimension, 1, &neighbors[0], &neighbors[1]);
        for (int side = 0; side < 2; side++)
            sum += neighbors[side] == MPI_PROC_NULL ? 0 : part_at(sent, 2 * dimension + side);
    }
    return sum;
}

int64_t bytes_neighbor_exchange(MPI_Comm comm, const struct parts *sent)
{
    int topology = MPI_UNDEFINED, destinations = 0, rank, sources, weighted;
    real_mpi.Topo_test(comm, &topology);
    if (topology == MPI_CART)
        return grid_exchange(comm, sent);
    if (topology == MPI_GRAPH && real_mpi.Comm_rank(comm, &rank) == MPI_SUCCESS)
        real_mpi.Graph_neighbors_count(comm, rank, &destinations);
    if (topology == MPI_DIST_GRAPH)
        real_mpi.Dist_graph_neighbors_count(comm, &sources, &destinations, &weighted);
    return bytes_first(sent, destinations);
}

int64_t bytes_neighbor_part(MPI_Comm comm, const struct parts *sent)
{
    return bytes_neighbor_exchange(comm, sent) ? part_at(sent, 0) : 0;
}
