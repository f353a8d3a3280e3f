#include "pmpi/library.h"

#include <dlfcn.h>

#include "record/module.h"

/* By symbols, because vendors rename the files. */
static const char *abi_of(const struct library *library)
{
    int major = 0, minor = 0;
    int (*standard_abi)(int *, int *) =
        (int (*)(int *, int *))library_own(library, "PMPI_Abi_get_version");
    if (standard_abi && standard_abi(&major, &minor) == 0 && major > 0)
        return NULL;
    if (library_own(library, "ompi_mpi_comm_world"))
        return "openmpi";
    if (library_own(library, "MPIR_Dup_fn") || library_own(library, "MPII_Version_string"))
        return "mpich";
    return NULL;
}

/* Whether the definition at `front` is that of a PMPI tool, which passes the real MPI's handles on.
 * A serial stand-in calls no MPI, and a translating library has handles of its own for an MPI that
 * it opens itself. */
static bool is_tool_for(const void *front, const void *real)
{
    struct module module;
    if (!module_find(front, &module))
        return false;
    return dynamic_imports(&module.dynamic, "PMPI_") || dynamic_imports(&module.dynamic, "MPI_") ||
           (dynamic_imports(&module.dynamic, "dlsym") && scope_is_initial(real));
}

/* The file in the way of the real MPI, if `name` leads to one. */
static void *find_substitute(const struct scope *scope, const char *name, const void *real)
{
    void *front = scope_find(scope, name);
    return front && !(real && (scope_is_one_file(front, real) || is_tool_for(front, real))) ? front
                                                                                            : NULL;
}

bool library_open(struct library *library, const struct scope *scope, const char *name)
{
    /* Tools define the functions that they watch, but hardly this one. */
    void *real = scope_find(scope, "PMPI_Comm_rank");
    void *substitute = find_substitute(scope, "MPI_Init", real);
    if (!substitute)
        substitute = find_substitute(scope, name, real);

    Dl_info info;
    if (!(substitute || real) || !dladdr(substitute ? substitute : real, &info))
        return false;
    *library = (struct library){.handle = dlopen(info.dli_fname, RTLD_NOLOAD | RTLD_LAZY),
                                .path = info.dli_fname,
                                .base = info.dli_fbase,
                                .is_whole = !substitute};
    library->abi = substitute ? NULL : abi_of(library);
    return true;
}

void library_close(struct library *library)
{
    if (library->handle)
        dlclose(library->handle);
}

any_function library_own(const struct library *library, const char *name)
{
    return library->handle ? (any_function)dlsym(library->handle, name) : NULL;
}
