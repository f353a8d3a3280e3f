#include "base/demangle.h"

#include <stdbool.h>
#include <string.h>

/* The C++ runtime's. cmake/libraries.cmake says where it comes from, and why it is weak. */
char *runtime_demangle(const char *symbol, char *buffer, size_t *size,
                       int *status) __asm__("__cxa_demangle") __attribute__((weak));

/* Given any text, the runtime would turn a C function named "f" into "float". */
char *demangle(const char *symbol)
{
    bool is_mangled = strncmp(symbol, "_Z", 2) == 0;
    return is_mangled && runtime_demangle ? runtime_demangle(symbol, NULL, NULL, NULL) : NULL;
}
