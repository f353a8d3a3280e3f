/* In a sanitized build, part of whatever uses CUPTI, which opens its metrics library with
 * RTLD_DEEPBIND. For that the sanitizers end the process; without the flag it works as well. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

__attribute__((visibility("default"))) void *dlopen(const char *file, int mode)
{
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    Dl_info caller;
    if ((mode & RTLD_DEEPBIND) && dladdr(__builtin_return_address(0), &caller)) {
        /* The loader takes the sanitizer for the caller, and would not look beside CUPTI. */
        char beside[PATH_MAX];
        int folder_length = (int)(basename(caller.dli_fname) - caller.dli_fname);
        snprintf(beside, sizeof beside, "%.*s%s", folder_length, caller.dli_fname, file);
        void *library = next(beside, mode & ~RTLD_DEEPBIND);
        if (library)
            return library;
    }
    return next(file, mode & ~RTLD_DEEPBIND);
}
