/* The merge's bound may be missing, or as wide as the longest wait, where the clocks are in fact
 * close. So there is a second measure of a host's error: hosts leave MPI_Init at about one time,
 * and MPI_Finalize too. A host that seems to leave MPI_Init 7 ms before the reference may be wrong
 * by 7 ms, and later by that and its drift, unless MPI_Finalize shows less. Without MPI, the starts
 * of the logs stand in for MPI_Init. */
#include "analysis/measure/clock_doubt.h"

#include "base/map.h"

#define MOST_DRIFT 200e-6
#define UNKNOWN INT64_MAX

/* A host's earliest, in the timeline's times; or UNKNOWN. */
struct host_marks {
    int64_t log_start_ns, init_end_ns, finalize_end_ns;
    int64_t bound_ns; /* the widest */
};

static int64_t recorded_end_ns(const struct run *run, int64_t row)
{
    return row < 0 ? UNKNOWN
                   : timeline_value(run->timeline, COL_MPI_START, row) +
                         timeline_value(run->timeline, COL_MPI_DURATION, row);
}

static int64_t init_row(const struct run *run, struct rows rows)
{
    enum { FIRST_CALLS = 4096 };
    for (int64_t row = rows.first; row < min64(rows.end, rows.first + FIRST_CALLS); row++)
        if (run_point(run, row)->role == ROLE_INIT)
            return row;
    return -1;
}

static void add_rank(const struct run *run, int64_t number, struct host_marks *host)
{
    const struct rank_run *rank = &run->ranks[number];
    int64_t bound_ns = timeline_value(run->timeline, COL_RANKS_CLOCK_ERROR, number);
    host->log_start_ns = min64(host->log_start_ns, run_log_period(run, number).start_ns);
    host->init_end_ns = min64(host->init_end_ns, recorded_end_ns(run, init_row(run, rank->mpi)));
    host->finalize_end_ns = min64(host->finalize_end_ns, recorded_end_ns(run, rank->finalize));
    host->bound_ns = max64(host->bound_ns, bound_ns < 0 ? UNKNOWN : bound_ns);
}

static int64_t apart_ns(int64_t a_ns, int64_t b_ns)
{
    return a_ns == UNKNOWN || b_ns == UNKNOWN ? UNKNOWN : llabs(a_ns - b_ns);
}

static int64_t host_doubt_ns(const struct run *run, const struct host_marks *host,
                             const struct host_marks *reference)
{
    int64_t first_ns = apart_ns(host->init_end_ns, reference->init_end_ns);
    if (first_ns == UNKNOWN)
        first_ns = apart_ns(host->log_start_ns, reference->log_start_ns);
    double since_ns = (double)max64(run->recorded_window.end_ns - host->log_start_ns, 0);
    int64_t last_ns = min64(apart_ns(host->finalize_end_ns, reference->finalize_end_ns),
                            first_ns + (int64_t)(MOST_DRIFT * since_ns));
    return min64(host->bound_ns, max64(first_ns, last_ns));
}

int64_t clock_doubt_ns(const struct run *run)
{
    VEC(struct host_marks) hosts = {0};
    struct map places = {0};
    for (int64_t rank = 0; rank < run->rank_count; rank++) {
        if (!run->ranks[rank].recorded)
            continue;
        int64_t name = timeline_value(run->timeline, COL_RANKS_HOST, rank);
        size_t place = (size_t)*map_at(&places, name, (int64_t)hosts.count);
        if (place >= hosts.count)
            VEC_PUSH(&hosts, (struct host_marks){UNKNOWN, UNKNOWN, UNKNOWN});
        add_rank(run, rank, &hosts.items[place]);
    }
    int64_t most_ns = 0, second_ns = 0;
    for (size_t i = 1; i < hosts.count; i++) {
        int64_t doubt_ns = host_doubt_ns(run, &hosts.items[i], hosts.items);
        second_ns = max64(second_ns, min64(doubt_ns, most_ns));
        most_ns = max64(most_ns, doubt_ns);
    }
    VEC_FREE(&hosts);
    map_free(&places);
    return most_ns + second_ns;
}
