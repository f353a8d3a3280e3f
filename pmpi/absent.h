/* We export every function up to MPI 4, but the real library may lack some. mpi4py 4 tests a weak
 * reference to MPI_Send_c and its kin, others ask dlsym, and they call whatever seems to exist.
 *
 * The loader has no way to take an export back, so this writes into loaded files. It changes two
 * kinds of word, each to the 0 that it would hold without mpiprof:
 *
 *   - in our own symbol table, the value of a function that the MPI lacks;
 *   - in another file, a weak reference to such a function that the loader has bound to our stub.
 *
 * A file with no such reference, which is nearly every file, is only read. */
#pragma once

#include "record/scope.h"

/* Makes the functions that the scope lacks look absent, unless another loaded library has them. */
void absent_hide(const struct scope *scope);
