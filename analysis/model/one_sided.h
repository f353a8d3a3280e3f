/* The links that one-sided communication makes. A fence is a barrier, and needs none of this. */
#pragma once

#include "analysis/model/linker.h"

void one_sided_link(struct link_batch *batch);
