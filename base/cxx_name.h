/* The parts of a demangled C++ function name, as offsets into it:
 *
 *     void ns::axpy<float>(float*) const
 *          |   |   |      parameters
 *          |   |   template_arguments
 *          |   function
 *          qualified
 *
 * Each part ends where the next begins, and one that is missing is empty. Any text may be given,
 * such as a C name or a label. Nothing is allocated, so guest code may call it. */
#pragma once

#include <stddef.h>

struct cxx_name {
    size_t qualified, function, template_arguments, parameters;
};

struct cxx_name cxx_name_split(const char *name);
