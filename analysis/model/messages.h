/* The links that messages make. */
#pragma once

#include "analysis/model/linker.h"

void messages_link(struct linker *linker);
