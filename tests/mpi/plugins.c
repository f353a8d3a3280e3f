/* A host that opens its plugins as Python does, and the libraries that they bring. One macro
 * chooses the part.
 *
 * The host's arguments are plugins, each opened and called in turn. "+FILE" only opens one, and
 * "-FILE" closes it after the call. */
#include <dlfcn.h>
#include <stdio.h>

#if defined STAND_IN /* like MUMPS's libmpiseq; its barrier checks that a whole handle arrives */

int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(long comm, int *rank);
int MPI_Barrier(long comm);
int MPI_Finalize(void);

int MPI_Init(int *argc, char ***argv)
{
    return argc || argv;
}

int MPI_Comm_rank(long comm, int *rank)
{
    *rank = (int)(comm >> 40);
    return 0;
}

int MPI_Barrier(long comm)
{
    return comm != 7L << 40;
}

int MPI_Finalize(void)
{
    return 0;
}

#elif defined SERIAL

int MPI_Init(int *, char ***), MPI_Comm_rank(long, int *), MPI_Barrier(long), MPI_Finalize(void);
int work(void);

int work(void)
{
    int rank;
    if (MPI_Init(NULL, NULL) || MPI_Comm_rank(7L << 40, &rank) || rank != 7 ||
        MPI_Barrier(7L << 40))
        return 1;
    return MPI_Finalize(); /* a jump, when optimised */
}

#elif defined PARALLEL

#include <mpi.h>

int work(void);

int work(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    dlopen("/no/such/library", RTLD_NOW);
    MPI_Barrier(MPI_COMM_WORLD);
    return dlerror() ? MPI_Finalize() : 1;
}

#elif defined LINKED

int work(void);

int main(void)
{
    return work();
}

#else

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char sign = argv[i][0];
        void *plugin = dlopen(argv[i] + (sign == '+' || sign == '-'), RTLD_NOW | RTLD_LOCAL);
        if (!plugin)
            return puts(dlerror()), 2;
        if (sign != '+' && ((int (*)(void))dlsym(plugin, "work"))() != 0)
            return printf("%s failed\n", argv[i]), 1;
        if (sign == '-')
            dlclose(plugin);
    }
    return 0;
}

#endif
