/* solve_rows CLOCKS LIMIT WORKERS ROWS QUERIES
 *
 * Deals the evidence in the file ROWS out to workers, and solves it as the merge does, through
 * bytes at each hand-over. Replaces each (clock, time) in QUERIES with the reference time and its
 * bound. Prints the size and a hash of the evidence and of the solution, and then the notes. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "engine/pool.h"
#include "engine/scratch.h"
#include "merge/clock/clock.h"

enum { ROW_LOG, ROW_PING, ROW_MESSAGE, ROW_COLLECTIVE, ROW_WALL, ROW_MILESTONE };

struct row {
    int64_t kind, clock, peer, a, b, c, d;
};

static void add_row(struct clock_evidence *evidence, struct row row)
{
    if (row.kind == ROW_LOG)
        clock_add_log(evidence, row.clock, row.a, row.b,
                      &(struct log_process){.raw_ns = row.c, .unix_ns = row.d});
    else if (row.kind == ROW_PING)
        clock_add_ping(evidence, row.clock, row.peer,
                       &(struct log_ping){0, row.a, row.b, row.c, row.d});
    else if (row.kind == ROW_MESSAGE)
        clock_add_message(evidence, row.clock, row.a, row.peer, row.b, row.c);
    else if (row.kind == ROW_WALL)
        clock_add_wall(evidence, row.clock, row.a, row.b);
    else if (row.kind == ROW_MILESTONE)
        clock_add_milestone(evidence, row.clock, row.peer ? ROLE_FINALIZE : ROLE_INIT, row.a);
    else
        clock_add_collective(evidence, (uint64_t)row.c, row.clock, row.a, row.b);
}

static void print_digest(const struct parcel *parcel)
{
    uint64_t hash = 0;
    VEC_EACH (parcel, byte)
        hash = hash * 1000003 + *byte;
    printf("%zu %" PRIu64 "\n", parcel->count, hash);
}

/* Unpacking must take all that was packed. */
static void free_taken(struct parcel *parcel)
{
    if (parcel->taken != parcel->count)
        abort();
    parcel_free(parcel);
}

static void hand_over(struct clock_evidence *to, struct clock_evidence *from, bool through_bytes)
{
    struct parcel parcel = {0};
    if (!through_bytes) {
        clock_evidence_combine(to, from);
        return;
    }
    clock_evidence_pack(from, &parcel);
    clock_evidence_unpack(to, &parcel);
    for (free_taken(&parcel); clock_evidence_give_detail(from, &parcel); free_taken(&parcel))
        clock_evidence_take_detail(to, &parcel);
    clock_evidence_free(from);
}

static struct clock_evidence *gather(FILE *rows, size_t limit, size_t workers)
{
    struct clock_evidence **parts = memory_zeroed(workers, sizeof *parts);
    for (size_t i = 0; i < workers; i++)
        parts[i] = clock_evidence_new(limit);
    struct row row;
    for (uint64_t i = 0; fread(&row, sizeof row, 1, rows) == 1; i++)
        add_row(parts[hash_mix(i, 0) % workers], row);
    struct clock_evidence *all = parts[0];
    for (size_t i = 1; i < workers; i++)
        hand_over(all, parts[i], i % 2);
    free(parts);
    return all;
}

static struct clock_solution *solve(struct clock_evidence *evidence, size_t clocks, size_t workers)
{
    struct parcel parcel = {0};
    clock_evidence_pack(evidence, &parcel);
    print_digest(&parcel);
    parcel_free(&parcel);

    char **hosts = memory_zeroed(clocks, sizeof *hosts);
    for (size_t i = 0; i < clocks; i++)
        hosts[i] = memory_format("h%zu", i);
    pool_set_threads((int)workers);
    struct clock_solution *solution = clock_solve(evidence, (const char *const *)hosts, clocks, 0);
    for (size_t i = 0; i < clocks; i++)
        free(hosts[i]);
    free(hosts);
    clock_evidence_free(evidence);

    clock_solution_pack(solution, &parcel);
    print_digest(&parcel);
    clock_solution_free(solution);
    solution = clock_solution_unpack(&parcel);
    free_taken(&parcel);
    return solution;
}

static void answer(const struct clock_solution *solution, FILE *queries)
{
    static int64_t pairs[4096][2];
    for (size_t count; (count = fread(pairs, sizeof *pairs, COUNT_OF(pairs), queries));) {
        for (size_t i = 0; i < count; i++) {
            const struct clock_map *map = &solution->maps[pairs[i][0]];
            pairs[i][0] = clock_to_reference(map, pairs[i][1]);
            pairs[i][1] = clock_error(map, pairs[i][1], pairs[i][1]);
        }
        fseek(queries, -(long)(count * sizeof *pairs), SEEK_CUR);
        fwrite(pairs, sizeof *pairs, count, queries);
        fflush(queries);
    }
}

int main(int argc, char **argv)
{
    size_t workers = argc == 6 ? strtoul(argv[3], NULL, 10) : 0;
    if (workers == 0)
        return EXIT_USAGE;
    FILE *rows = memory_checked(fopen(argv[4], "r")),
         *queries = memory_checked(fopen(argv[5], "r+"));
    scratch_open((const char *const[]){".", NULL}, 1 << 20);
    struct clock_evidence *evidence = gather(rows, strtoul(argv[2], NULL, 10), workers);
    struct clock_solution *solution = solve(evidence, strtoul(argv[1], NULL, 10), workers);
    answer(solution, queries);
    for (size_t i = 0; i < solution->note_count; i++)
        puts(solution->notes[i]);
    clock_solution_free(solution);
    scratch_close();
    fclose(rows);
    return fclose(queries) != 0;
}
