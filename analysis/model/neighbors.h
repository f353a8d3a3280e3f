/* The links that neighbourhood collectives make. */
#pragma once

#include "analysis/model/linker.h"

/* Takes the linker's `exchanges`, in order of their collectives and then of their entries. */
void neighbors_link(struct link_batch *batch);
