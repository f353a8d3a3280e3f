/* The links that collectives make. */
#pragma once

#include "analysis/model/linker.h"

void collectives_link(struct link_batch *batch);
