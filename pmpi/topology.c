#include "pmpi/topology.h"

#include <errno.h>
#include <stdlib.h>

#include "record/recorder.h"

/* Each of these returns its sources, for the caller to free; NULL without memory. */

static int *sources_in_grid(MPI_Comm handle, int *count)
{
    int dimensions = 0;
    real_mpi.Cartdim_get(handle, &dimensions);
    *count = 2 * dimensions;
    int *sources = calloc((size_t)*count + 1, sizeof *sources);
    for (int i = 0; sources && i < *count; i += 2)
        real_mpi.Cart_shift(handle, i / 2, 1, &sources[i], &sources[i + 1]);
    return sources;
}

static int *sources_in_graph(MPI_Comm handle, int rank, int *count)
{
    real_mpi.Graph_neighbors_count(handle, rank, count);
    int *sources = calloc((size_t)*count + 1, sizeof *sources);
    if (sources)
        real_mpi.Graph_neighbors(handle, rank, *count, sources);
    return sources;
}

/* MPI also wants room for the destinations, and for the weights of both. */
static int *sources_in_distributed_graph(MPI_Comm handle, int *count)
{
    int destinations = 0, is_weighted;
    real_mpi.Dist_graph_neighbors_count(handle, count, &destinations, &is_weighted);
    size_t edges = (size_t)*count + (size_t)destinations;
    int *sources = calloc(2 * edges + 1, sizeof *sources);
    if (sources)
        real_mpi.Dist_graph_neighbors(handle, *count, sources, sources + edges, destinations,
                                      sources + *count, sources + edges + *count);
    return sources;
}

static void log_source(const struct comm *comm, int source)
{
    recorder_define(
        &(struct log_record){.kind = LOG_COMM_SOURCE, .comm_source = {comm->shape.id, source}});
}

void topology_log_sources(struct comm *comm, MPI_Comm handle)
{
    int saved_errno = errno, topology = MPI_UNDEFINED, count = 0, logged = 0;
    comm->has_sources = true;
    real_mpi.Topo_test(handle, &topology);
    int *sources = topology == MPI_CART         ? sources_in_grid(handle, &count)
                   : topology == MPI_GRAPH      ? sources_in_graph(handle, comm->shape.rank, &count)
                   : topology == MPI_DIST_GRAPH ? sources_in_distributed_graph(handle, &count)
                                                : NULL;
    for (int i = 0; sources && i < count; i++) {
        if (sources[i] >= 0) {
            log_source(comm, sources[i]);
            logged++;
        }
    }
    if (sources && !logged)
        log_source(comm, PEER_NONE);
    free(sources);
    errno = saved_errno;
}
