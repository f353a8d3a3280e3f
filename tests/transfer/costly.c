/* costly FAULT [fixed] [STEPS]: a loop that computes for 1 ms a step and then spends time in MPI
 * itself. With "fixed", it does what the finding's saving assumes. It prints the loop's time. */
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tests/waits/timing.h"

enum { PIECES = 2000, LARGE = 1 << 20 };

static int rank, size;
static bool is_fixed;
static double sent[LARGE], received[LARGE];
static MPI_File file;
static MPI_Win window;

static void reductions(void)
{
    int count = is_fixed ? PIECES : 1;
    for (int i = 0; i < PIECES; i += count)
        MPI_Allreduce(sent + i, received + i, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void transposes(void)
{
    MPI_Datatype type = is_fixed ? MPI_FLOAT : MPI_DOUBLE;
    MPI_Alltoall(sent, LARGE / size, type, received, LARGE / size, type, MPI_COMM_WORLD);
}

static void duplicates(void)
{
    for (int i = 0; i < 40 && !is_fixed; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Comm_free(&copy);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void shift(int first, int count, MPI_Datatype type)
{
    MPI_Sendrecv(sent + first, count, type, (rank + 1) % size, 0, received + first, count, type,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void messages(void)
{
    int count = is_fixed ? PIECES : 1;
    for (int i = 0; i < PIECES; i += count)
        shift(i, count, MPI_DOUBLE);
}

static void put(int first, int count, MPI_Datatype type)
{
    MPI_Put(sent + first, count, type, (rank + 1) % size, first, count, type, window);
}

static void large_puts(void)
{
    put(0, LARGE, is_fixed ? MPI_FLOAT : MPI_DOUBLE);
    MPI_Win_fence(0, window);
}

static void small_puts(void)
{
    int count = is_fixed ? PIECES : 1;
    for (int i = 0; i < PIECES; i += count)
        put(i, count, MPI_DOUBLE);
    MPI_Win_fence(0, window);
}

static void writes(void)
{
    int count = is_fixed ? PIECES : 1;
    for (int i = 0; i < PIECES && !rank; i += count)
        MPI_File_write_at(file, 8L * i, sent + i, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

static const struct {
    const char *name;
    void (*step)(void);
} faults[] = {{"reductions", reductions}, {"transposes", transposes}, {"duplicates", duplicates},
              {"messages", messages},     {"large_puts", large_puts}, {"small_puts", small_puts},
              {"writes", writes}};

static void run(void (*step)(void), int steps)
{
    double loop_ms = 0;
    step();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < steps; i++)
        TIMED(&loop_ms, compute_ms(1), step());
    if (!rank)
        printf("loop %f ms\n", loop_ms);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    is_fixed = argc > 2 && IS(argv[2], "fixed");
    int steps = argc > 2 + is_fixed ? (int)strtol(argv[2 + is_fixed], NULL, 10) : 30;
    memset(sent, 1, sizeof sent);
    memset(received, 1, sizeof received);
    MPI_Win_create(received, sizeof received, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_File_open(MPI_COMM_WORLD, "values.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    for (size_t i = 0; argc > 1 && i < sizeof faults / sizeof *faults; i++)
        if (IS(argv[1], faults[i].name))
            run(faults[i].step, steps);
    MPI_File_close(&file);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
