/* The links of the calls that never returned, to the ranks that never came. */
#pragma once

#include "analysis/model/linker.h"

/* Also adds those that link_to_absent() was given earlier. */
void hangs_link(struct link_batch *batch);
