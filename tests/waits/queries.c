/* queries PAUSE MS: on the stand-in for a GPU, polls for a kernel for 100 ms, and between the polls
 * sleeps or computes for MS. With "both" it first computes, and then sleeps. "bursts" computes
 * after every fifth poll, and "spin" only after the first. "jolts" is a long spin that is held up
 * five times in quick succession, as by interrupts. */
#include <stdlib.h>

#include "tests/cupti/double/double.h"
#include "tests/waits/timing.h"

static const char query[] = "cudaEventQuery_v3020";

static void poll_for_a_while(int burst, void (*pause)(double ms), double ms)
{
    for (double end = now_ms() + 100; now_ms() < end; pause(ms))
        double_poll(query, burst, 0, 0);
}

int main(int argc, char **argv)
{
    CUcontext context;
    if (argc != 3 || cuInit(0) != CUDA_SUCCESS)
        return 1;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    struct double_behaviour behaviour = {1, TIMES_UNFINISHED};
    cuLaunchKernel((CUfunction) "slow", 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&behaviour}, NULL);
    double_call("cuEventRecord", 0, 0, CUDA_SUCCESS);

    double waited_ms = 0, ms = atof(argv[2]);
    const char *pause = argv[1];
    if (IS(pause, "compute") || IS(pause, "both") || IS(pause, "bursts"))
        poll_for_a_while(IS(pause, "bursts") ? 5 : 1, compute_ms, ms);
    if (IS(pause, "sleep") || IS(pause, "both"))
        TIMED(&waited_ms, poll_for_a_while(1, sleep_ms, ms));
    if (IS(pause, "spin")) {
        double_poll(query, 1, 0, 0);
        compute_ms(ms);
        double_poll(query, 1064, 0, 0);
    }
    if (IS(pause, "jolts")) {
        poll_for_a_while(1, compute_ms, 0);
        for (int jolt = 0; jolt < 5; jolt++) {
            compute_ms(ms);
            double_poll(query, 3, 0, 0);
        }
        poll_for_a_while(1, compute_ms, 0);
    }
    double_poll_with_success(query);
    tell_wait(0, waited_ms);
    puts("done");
    return 0;
}
