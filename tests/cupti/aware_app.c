/* One rank, which in each of 25 steps launches a kernel and receives a message through aware_mpi.c.
 * The argument says how it waits for that:
 *
 *   wait      in MPI_Wait
 *   spin      in a loop of MPI_Test
 *   overlap   it computes between the tests
 *   probe     it computes between calls of MPI_Iprobe, so no call that succeeds has work left
 *   thread    it computes between the tests, and a thread of MPI's does the work
 *   own       between the tests it makes and polls a copy of its own
 *   helper    the same, on a thread of its own */
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "tests/cupti/aware_mpi.h"
#include "tests/cupti/double/double.h"

static const char *mode;
static CUcontext context;

static bool is_mode(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void compute(void)
{
    for (double until_s = MPI_Wtime() + 100e-6; MPI_Wtime() < until_s;)
        continue;
}

static void *copy_on_thread(void *unused)
{
    struct transfer own = {.stream = PROGRAM_STREAM, .event = 0x77};
    cuCtxSetCurrent(context);
    for (transfer_start(&own); !transfer_poll(&own);)
        usleep(50);
    return unused;
}

static void copy_amid_polls(void)
{
    struct transfer own = {.stream = PROGRAM_STREAM, .event = 0x77};
    int found;
    for (int polls = 0; polls < 3 || !transfer_poll(&own); polls++) {
        if (polls == 2)
            transfer_start(&own);
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    MPI_Iprobe(0, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void await_message(MPI_Request *request)
{
    int flag = 0;
    pthread_t helper;
    if (is_mode("own"))
        copy_amid_polls();
    if (is_mode("helper") && !pthread_create(&helper, NULL, copy_on_thread, NULL))
        pthread_join(helper, NULL);
    for (; is_mode("probe") && aware_mpi_is_busy(); compute())
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (is_mode("probe"))
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    while (!flag && !is_mode("wait") && !is_mode("probe")) {
        if (!is_mode("spin"))
            compute();
        MPI_Test(request, &flag, MPI_STATUS_IGNORE);
    }
    if (!flag)
        MPI_Wait(request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    mode = argv[1];
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    MPI_Init(&argc, &argv);
    bool mpi_makes_stream = is_mode("probe") || is_mode("own");
    if (!mpi_makes_stream)
        double_create_stream(MPI_STREAM);
    double_create_stream(PROGRAM_STREAM);
    aware_mpi_start(mpi_makes_stream, is_mode("thread"));
    for (int step = 0, received; step < 25; step++) {
        struct double_behaviour behaviour = {500};
        MPI_Request request;
        cuLaunchKernel((CUfunction) "stencil", 1024, 1, 1, 256, 1, 1, 0, NULL,
                       (void *[]){&behaviour}, NULL);
        MPI_Irecv(&received, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        aware_mpi_expect();
        await_message(&request);
    }
    MPI_Finalize();
    return 0;
}
