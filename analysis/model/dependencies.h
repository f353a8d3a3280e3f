/* Finds what each MPI call depended on. */
#pragma once

#include "analysis/model/run.h"

/* Makes `run->links`. */
void dependencies_find(struct run *run);
