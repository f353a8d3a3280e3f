/* The core library is preloaded, so any name that it exports would take over the same name in the
 * user's program. What its sibling libraries need is exported as mpiprof_NAME; all else is hidden.
 */
#pragma once

#define CORE_EXPORT(name) __asm__("mpiprof_" #name) __attribute__((visibility("default")))

/* For the names by which others find our libraries, such as InitializeInjection. */
#define ENTRY_POINT __attribute__((visibility("default")))
