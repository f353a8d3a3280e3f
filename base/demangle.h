#pragma once

/* A C++ symbol as the programmer would write it, which the caller frees. NULL for any other text,
 * and without memory. */
char *demangle(const char *symbol);
