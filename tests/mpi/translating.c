/* A program that links a translating library with handles of its own, which opens the real MPI at
 * run time. One macro chooses the part. */
#include <dlfcn.h>
#include <stdio.h>

#define OWN_WORLD (1L << 40)

int back_init(void), back_sum(const int *one, int *sum), back_end(void);

#if defined BACK

#include <mpi.h>

int back_init(void)
{
    return MPI_Init(NULL, NULL);
}

int back_sum(const int *one, int *sum)
{
    return MPI_Allreduce(one, sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

int back_end(void)
{
    return MPI_Finalize();
}

#else

int MPI_Init(int *argc, char ***argv), MPI_Finalize(void);
int MPI_Allreduce(const int *one, int *sum, int count, long type, long operation, long comm);

#ifdef FRONT /* which holds RTLD_LOCAL or RTLD_GLOBAL */

static void *back;

__attribute__((constructor)) static void open_back(void)
{
    back = dlopen("./back.so", RTLD_NOW | RTLD_DEEPBIND | FRONT);
}

#define BACK_END(name) ((__typeof__(name) *)dlsym(back, #name))

int MPI_Init(int *argc, char ***argv)
{
    return argc || argv || BACK_END(back_init)();
}

int MPI_Allreduce(const int *one, int *sum, int count, long type, long operation, long comm)
{
    return count != 1 || type != operation || comm != OWN_WORLD || BACK_END(back_sum)(one, sum);
}

int MPI_Finalize(void)
{
    return BACK_END(back_end)();
}

#ifdef WHOLE
int PMPI_Comm_rank(void) __attribute__((alias("MPI_Finalize"))); /* never called */
#endif

#else

int main(void)
{
    int one = 1, sum = 0;
    if (MPI_Init(NULL, NULL) || MPI_Allreduce(&one, &sum, 1, 3, 3, OWN_WORLD))
        return 1;
    printf("sum %d\n", sum);
    return MPI_Finalize();
}

#endif
#endif
