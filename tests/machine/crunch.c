/* crunch STEPS MICROSECONDS THREADS SLEEPERS: in each step THREADS threads use that much CPU time
 * each, and then the ranks meet. SLEEPERS further threads do nothing. So on a free machine the loop
 * takes STEPS times MICROSECONDS. Each rank prints the CPU time that it has used in all. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long steps, step_ns;
static pthread_barrier_t team;

static long read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void compute(void)
{
    pthread_barrier_wait(&team);
    for (long end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + step_ns;
         read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
        for (volatile int i = 0; i < 1000; i++)
            continue;
    pthread_barrier_wait(&team);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void *help(void *unused)
{
    for (long step = 0; step < steps; step++)
        compute();
    return rest(unused);
}

static void start_threads(long count, void *(*body)(void *))
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, &small, body, NULL) != 0)
            abort();
}

int main(int count, char **words)
{
    if (count != 5)
        return 2;
    int provided, rank;
    long threads = strtol(words[3], NULL, 10);
    steps = strtol(words[1], NULL, 10);
    step_ns = 1000 * strtol(words[2], NULL, 10);
    pthread_barrier_init(&team, NULL, (unsigned)threads);
    start_threads(threads - 1, help);
    start_threads(strtol(words[4], NULL, 10), rest);
    long before_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long step = 0; step < steps; step++) {
        compute();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    printf("%d %ld\n", rank, read_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns);
    return 0;
}
